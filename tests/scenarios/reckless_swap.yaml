# The filter holds a reckless controller and a large excitation; a long stall is owned up to.
rate: 500
model: models/slider.yaml
plant: {disturbances: {push: {switch: 0.5}}}
controller: {plugin: lqr, Q: {x: 10, v: 1}, R: {force: 0.1}}
dob: {bandwidth: 20}
fallback: {policy: lqr, Q: {x: 10, v: 1}, R: {force: 0.1}}
safety: {constraints: {track: abs(x) <= 1}}
scenario:
  duration: 9
  events:
    - {at: 1, load: {plugin: formula, law: {force: 10}}}
    - {at: 3, excitation: {signal: prbs, amplitude: 20, hold: 0.3, duration: 3}}
    - {at: 6, load: {plugin: lqr, Q: {x: 10, v: 1}, R: {force: 0.1}}}
    - {at: 8, stall: 50}
  expect:
    left alone: {override_share: 0, from: 0.2, to: 1}
    held back: {override_share: [0.5, 1], from: 2, to: 3}
    allowed near the end: {always: x >= 0.5, from: 2.5, to: 3}
    proved: {guarantee: invariant, to: 8}
    alarmed: {mode: fallback, to: 8.102}
    recovers: {guarantee: invariant, from: 8.5}
