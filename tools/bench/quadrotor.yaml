# The larger model of the benchmark. model.c has the same equations, and needs this order.
name: quadrotor
rate: 1000
model:
  parameters: {m: 0.5, g: 9.81, drag: 0.1, Ix: 0.004, Iy: 0.005, Iz: 0.008}
  states: {x, y, z, vx, vy, vz, roll, pitch, yaw, p, q, r}
  inputs:
    thrust: {min: 0, max: 12}
    tx: {min: -0.2, max: 0.2}
    ty: {min: -0.2, max: 0.2}
    tz: {min: -0.05, max: 0.05}
  define:
    turn: (q*sin(roll) + r*cos(roll))/cos(pitch)
  dynamics:
    x: vx
    y: vy
    z: vz
    vx: thrust/m*(cos(roll)*sin(pitch)*cos(yaw) + sin(roll)*sin(yaw)) - drag*vx
    vy: thrust/m*(cos(roll)*sin(pitch)*sin(yaw) - sin(roll)*cos(yaw)) - drag*vy
    vz: thrust/m*cos(roll)*cos(pitch) - g - drag*vz
    roll: p + turn*sin(pitch)
    pitch: q*cos(roll) - r*sin(roll)
    yaw: turn
    p: (tx + (Iy - Iz)*q*r)/Ix
    q: (ty + (Iz - Ix)*r*p)/Iy
    r: (tz + (Ix - Iy)*p*q)/Iz
setpoint: {z: 1}
controller: {plugin: lqr, rate: 100}
