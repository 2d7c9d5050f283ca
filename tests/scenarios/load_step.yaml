# The DOB rejects a load and a change of mass, which a PD controller alone cannot.
rate: 500
model: models/slider.yaml
setpoint: {x: 0.5}
controller: {plugin: pid, state: x, kp: 25, kd: 10}
dob: {bandwidth: 40}
scenario:
  duration: 9
  events:
    - {at: 3, plant: {disturbances: {push: 2}}}
    - {at: 6, plant: {parameters: {m: 1.5}}}
    - {at: 6, setpoint: {x: 0}}
  expect:
    arrives: {settles: abs(x - x.setpoint) <= 0.005, by: 2, to: 3}
    barely moves: {never: abs(x - 0.5), exceeds: 0.01, from: 3, to: 6}
    load is carried: {always: abs(force + 2) <= 0.001, from: 5.5, to: 6}
    returns when heavier: {settles: abs(x) <= 0.005, from: 6, by: 8}
