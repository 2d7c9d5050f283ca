# Coupled tanks at 10 Hz: roots with infinite slopes, states that saturate, a one-sided input.
rate: 10
model:
  parameters: {A: 0.02, a: {value: 0.0002, range: [0.00019, 0.00021]}, g: 9.81}
  states: {h1: {saturate: [0, 2]}, h2: {saturate: [0, 2]}}
  inputs: {q: {min: 0, max: 0.0015}}
  disturbances: {leak: {bound: 0.00002}}
  define: {f: a*sign(h1-h2)*sqrt(2*g*abs(h1-h2))}
  dynamics: {h1: (q - f)/A, h2: (f - a*sqrt(2*g*h2) + leak)/A}
plant: {plugin: sim, initial: {h1: 0.5, h2: 0.25}, disturbances: {leak: {switch: 0.00002, dwell: 10}}}
setpoint: {h2: 0.25}
controller: {plugin: formula, law: {q: 1}}
fallback: {policy: lqr, Q: {h1: 1, h2: 1}, R: {q: 1e5}}
safety: {constraints: {top: h1 <= 1, low: h2 >= 0.1}}
