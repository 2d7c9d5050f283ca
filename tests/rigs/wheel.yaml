# A pendulum balanced by a reaction wheel, whose drive has a slew limit and a tick of delay.
rate: 1000
model:
  parameters:
    mgl: {value: 0.35, range: [0.34, 0.36]}
    J: 0.012
    wheel: 0.0004
  states:
    lean: {unit: rad, periodic: true}
    rate: {unit: rad/s}
    speed: {unit: rad/s}
  inputs:
    torque: {unit: N m, min: -0.2, max: 0.2, slew: 10}
  disturbances:
    nudge: {unit: N m, bound: 0.003}
  dynamics:
    lean: rate
    rate: (mgl*sin(lean) - torque + nudge)/J
    speed: torque/wheel - (mgl*sin(lean) - torque + nudge)/J
  delay: 0.001
plant:
  plugin: sim
  parameters: {mgl: 0.36}
  disturbances: {nudge: {switch: 0.003}}
controller: {plugin: formula, law: {torque: 0.2*sign(sin(2*t))}}
dob: {bandwidth: 25}
fallback: {policy: lqr, Q: {lean: 10, rate: 0.1, speed: 0.0001}, R: {torque: 20}}
safety:
  constraints:
    lean: abs(lean) <= 0.25
    speed: abs(speed) <= 200
