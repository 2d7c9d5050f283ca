# A trolley and a swinging load, with a constraint that mixes states.
rate: 500
model:
  parameters: {g: 9.81, l: {value: 1, range: [0.95, 1.05]}}
  states: {x: {}, v: {}, a: {periodic: true}, w: {}}
  inputs: {u: {min: -3, max: 3}}
  disturbances: {d: {bound: 0.05}}
  dynamics: {x: v, v: u, a: w, w: (-g*sin(a) - u*cos(a) + d)/l}
plant: {plugin: sim, disturbances: {d: {switch: 0.05}}}
controller: {plugin: formula, law: {u: 3}}
fallback: {policy: lqr}
safety: {constraints: {load: abs(x + l*sin(a)) <= 1.5, swing: abs(a) <= 0.4}}
