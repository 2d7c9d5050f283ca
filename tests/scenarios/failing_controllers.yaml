# Each way for a controller to fail hands over to the fallback, and can be undone.
rate: 500
model: models/slider.yaml
setpoint: {x: 0.3}
controller: {plugin: lqr, Q: {x: 10, v: 1}, R: {force: 0.1}}
fallback: {policy: lqr, Q: {x: 10, v: 1}, R: {force: 0.1}}
safety: {constraints: {track: abs(x) <= 1}}
scenario:
  duration: 8
  events:
    - {at: 1, controller: crash}
    - {at: 1.5, command: arm}
    - {at: 2, controller: hang}
    - {at: 2.5, load: {plugin: pid, state: x, kp: 25, kd: 10}}
    - {at: 3, controller: error}
    - {at: 3.25, tune: {kp: 20}}
    - {at: 3.5, command: arm}
    - {at: 4, controller: nan}
    - {at: 4.5, command: arm}
  expect:
    - {mode: fallback, to: 1.002}
    - {mode: armed, to: 2.02}     # a late controller is not yet a hung one
    - {mode: fallback, to: 2.03}
    - {mode: armed, to: 3}
    - {mode: fallback, to: 3.002}
    - {mode: fallback, to: 3.5}   # tuning gives no authority back
    - {mode: armed, to: 4}
    - {mode: fallback, to: 4.002}
    - {mode: armed}
    - {guarantee: invariant}
    - {settles: abs(x - 0.3) <= 0.001, by: 7}
