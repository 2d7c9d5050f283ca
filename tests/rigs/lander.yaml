# A hovering lander with a gimballed engine: six states, two inputs, and a thrust that holds it up.
rate: 200
model:
  parameters:
    m: {value: 4, range: [3.9, 4.1]}
    J: 0.3
    offset: 0.35                # m, from the centre of mass to the gimbal
    g: 9.81
  states:
    x: {unit: m}
    z: {unit: m}
    tilt: {unit: rad}
    vx: {unit: m/s}
    vz: {unit: m/s}
    spin: {unit: rad/s}
  inputs:
    thrust: {unit: N, min: 15, max: 65}
    gimbal: {unit: rad, min: -0.25, max: 0.25}
  disturbances:
    wind: {unit: N, bound: 0.6}
  dynamics:
    x: vx
    z: vz
    tilt: spin
    vx: (thrust*sin(tilt + gimbal) + wind - 0.3*vx)/m
    vz: (thrust*cos(tilt + gimbal) - 0.3*vz)/m - g
    spin: -offset*thrust*sin(gimbal)/J
plant:
  plugin: sim
  parameters: {m: 4.1}
  initial: {z: 2}
  disturbances: {wind: {switch: 0.6}}
setpoint: {z: 2}
controller: {plugin: formula, law: {thrust: 15, gimbal: 0.05*sign(sin(t))}}
dob: {bandwidth: 15}
fallback:
  policy: lqr
  Q: {x: 1, z: 10, tilt: 10, vx: 1, vz: 5, spin: 1}
  R: {thrust: 0.02, gimbal: 50}
safety:
  constraints:
    height: 0.5 <= z <= 4
    pad: abs(x) <= 3
    tilt: abs(tilt) <= 0.5
