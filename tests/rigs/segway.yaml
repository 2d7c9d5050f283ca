# A two-wheeled balancing robot, whose motors push the wheels one way and the body the other.
rate: 500
model:
  parameters:
    body: {value: 1.2, range: [1.15, 1.25]}
    wheels: 0.45                # kg, with their inertia
    height: 0.12
    inertia: 0.012
    radius: 0.045
    g: 9.81
  states:
    x: {unit: m}
    v: {unit: m/s}
    pitch: {unit: rad, periodic: true}
    rate: {unit: rad/s}
  inputs:
    torque: {unit: N m, min: -0.8, max: 0.8}
  disturbances:
    bump: {unit: N, bound: 0.15}
  define:
    A: body + wheels
    B: body*height*cos(pitch)
    C: inertia + body*height^2
    push: torque/radius + bump + body*height*rate^2*sin(pitch)
    turn: body*g*height*sin(pitch) - torque
  dynamics:
    x: v
    v: (C*push - B*turn)/(A*C - B^2)
    pitch: rate
    rate: (A*turn - B*push)/(A*C - B^2)
plant:
  plugin: sim
  parameters: {body: 1.25}
  disturbances: {bump: {switch: 0.15}}
controller: {plugin: formula, law: {torque: 0.8*sign(sin(t))}}
dob: {bandwidth: 25}
fallback: {policy: lqr, Q: {x: 2, v: 1, pitch: 10, rate: 0.1}, R: {torque: 20}}
safety:
  constraints:
    table: abs(x) <= 0.8
    pitch: abs(pitch) <= 0.35
