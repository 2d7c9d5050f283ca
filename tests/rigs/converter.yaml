# A boost converter that charges a large capacitor, by its averaged model.
rate: 5000
model:
  parameters: {L: 0.05, C: 0.02, r: 0.3, R: {value: 20, range: [18, 22]}, source: 12}
  states:
    current: {unit: A}
    voltage: {unit: V}
  inputs:
    duty: {min: 0, max: 0.9}
  disturbances:
    ripple: {unit: V, bound: 0.4}
  dynamics:
    current: (source + ripple - r*current - (1 - duty)*voltage)/L
    voltage: ((1 - duty)*current - voltage/R)/C
plant:
  plugin: sim
  parameters: {R: 22}
  initial: {current: 2.5, voltage: 24}
  disturbances: {ripple: {switch: 0.4, dwell: 0.1}}
setpoint: {voltage: 24}
controller: {plugin: formula, law: {duty: 0.9}}
fallback: {policy: lqr, Q: {current: 1, voltage: 0.5}, R: {duty: 200}}
safety:
  constraints:
    current: 0 <= current <= 6
    voltage: voltage <= 32
