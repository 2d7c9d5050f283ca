# A ball on a beam, with a delay.
rate: 200
model:
  parameters: {g: 9.81}
  states: {r: {}, v: {}, a: {}, w: {}}
  inputs: {u: {min: -20, max: 20}}
  disturbances: {d: {bound: 0.05}}
  dynamics: {r: v, v: 5/7*(r*w^2 - g*sin(a)) + d, a: w, w: u}
  delay: 0.01
plant: {plugin: sim, disturbances: {d: {switch: 0.05}}}
controller: {plugin: lqr, Q: {r: 100, v: 1, a: 1}, R: {u: 0.1}}
setpoint: {r: 1}
fallback: {policy: lqr, about: {r: 0}}
safety: {constraints: {r: abs(r) <= 0.5, a: abs(a) <= 0.4}}
