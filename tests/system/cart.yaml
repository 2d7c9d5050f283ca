# A cart on a spring: it stays near home whatever its controller does. It has no filter.
name: cart
rate: 1000
model:
  states: {x: {unit: m}, v: {unit: m/s}}
  parameters: {k: 10}
  inputs: {f: {unit: N, min: -100, max: 100}}
  dynamics: {x: v, v: f - k*x - 5*v}
controller: {plugin: formula, law: {f: 2}, timeout: 60}
fallback: {policy: formula, law: {f: -3}}
