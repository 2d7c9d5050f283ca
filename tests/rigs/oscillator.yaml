# Van der Pol's oscillator, kept within a disc.
rate: 100
model:
  states: {x: {}, y: {}}
  inputs: {u: {min: -5, max: 5}}
  disturbances: {d: {bound: 0.2}}
  dynamics: {x: y, y: (1-x^2)*y - x + u + d}
plant: {plugin: sim, disturbances: {d: {switch: 0.2}}}
controller: {plugin: formula, law: {u: 5*sign(y+0.01)}}
fallback: {policy: lqr}
safety: {constraints: {disc: x^2 + y^2 <= 4}}
