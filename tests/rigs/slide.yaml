# A slide with Coulomb friction and a slew limit.
rate: 1000
model:
  parameters: {M: {value: 2, range: [1.8, 2.2]}}
  states: {x: {}, v: {}}
  inputs: {f: {min: -20, max: 20, slew: 200}}
  disturbances: {d: {bound: 0.5}}
  dynamics: {x: v, v: (f + d - 1.5*sign(v) - 2*v)/M}
plant: {plugin: sim, parameters: {M: 2.2}, disturbances: {d: {switch: 0.5}}}
controller: {plugin: formula, law: {f: 20}}
dob: {bandwidth: 25}
fallback: {policy: lqr, Q: {x: 100, v: 1}, R: {f: 0.1}}
safety: {constraints: {x: abs(x) <= 0.5, v: abs(v) <= 2}}
