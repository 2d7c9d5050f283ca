# A motor whose current settles within one period of the filter.
rate: 2000
model:
  parameters: {L: 0.002, R: {value: 2, range: [1.8,2.2]}, k: 0.05, J: 0.0005, b: 0.0001}
  states: {th: {}, w: {}, i: {}}
  inputs: {V: {min: -24, max: 24}}
  disturbances: {load: {bound: 0.02}}
  dynamics: {th: w, w: (k*i - b*w + load)/J, i: (V - R*i - k*w)/L}
plant: {plugin: sim, disturbances: {load: {switch: 0.02}}}
controller: {plugin: formula, law: {V: 24}}
fallback: {policy: lqr, Q: {th: 10, w: 0.1}, R: {V: 1}}
safety: {constraints: {th: abs(th) <= 6, i: abs(i) <= 8}}
