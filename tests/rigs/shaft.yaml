# A motor that turns a load at speed through a soft shaft, which must not be twisted too far.
rate: 2000
model:
  parameters:
    motor: 0.002
    load: {value: 0.006, range: [0.0055, 0.0065]}
    stiffness: {value: 4, range: [3.8, 4.2]}
    drag: 0.004
  states:
    twist: {unit: rad}
    drive: {unit: rad/s}
    driven: {unit: rad/s}
  inputs:
    torque: {unit: N m, min: -2, max: 2, slew: 400}
  disturbances:
    brake: {unit: N m, bound: 0.04}
  define:
    spring: stiffness*twist + 0.005*(drive - driven)
  dynamics:
    twist: drive - driven
    drive: (torque - spring - 0.02*tanh(drive))/motor
    driven: (spring - drag*driven + brake)/load
plant:
  plugin: sim
  parameters: {load: 0.0065, stiffness: 3.8}
  initial: {twist: 0.05, drive: 50, driven: 50}
  disturbances: {brake: {switch: 0.04, dwell: 0.1}}
setpoint: {driven: 50}
controller: {plugin: formula, law: {torque: 2*sign(sin(3*t))}}
dob: {bandwidth: 60}
fallback: {policy: lqr, Q: {twist: 50, drive: 0.001, driven: 0.001}, R: {torque: 2}}
safety:
  constraints:
    twist: abs(twist) <= 0.3
    speed: 10 <= driven <= 90
