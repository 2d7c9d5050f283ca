# A few bad samples are ridden out. More latch a fault, until a reset and arming.
rate: 500
model: models/slider.yaml
setpoint: {x: 0.5}
controller: {plugin: pid, state: x, kp: 25, kd: 10}
scenario:
  duration: 5
  events:
    - {at: 0.5, stale: 3}
    - {at: 0.6, nan_samples: 3}
    - {at: 1, nan_samples: 4}
    - {at: 1.5, command: reset}
    - {at: 1.5, command: arm}
    - {at: 4, stale: 4}
  expect:
    rides them out: {mode: armed, to: 1}
    latches: {mode: fault, to: 1.5}
    lets go: {always: abs(force) <= 0, from: 1.01, to: 1.5}
    resumes: {settles: abs(x - 0.5) <= 0.005, by: 3.5, to: 4}
    latches again: {mode: fault}
