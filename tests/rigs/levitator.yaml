# Magnetic levitation: fast, unstable, and not affine in its input.
rate: 5000
model:
  parameters: {g: 9.81, c: {value: 0.001, range: [0.00097,0.00103]}}
  states: {z: {}, v: {}}
  inputs: {i: {min: 0, max: 3}}
  disturbances: {d: {bound: 0.2}}
  dynamics: {z: v, v: g - c*i^2/z^2 + d}
plant: {plugin: sim, initial: {z: 0.012}, disturbances: {d: {switch: 0.2, dwell: 0.05}}}
controller: {plugin: formula, law: {i: 0}}
setpoint: {z: 0.012}
fallback: {policy: lqr, Q: {z: 1e5, v: 1}, R: {i: 1}}
safety: {constraints: {gap: 0.008 <= z <= 0.016}}
