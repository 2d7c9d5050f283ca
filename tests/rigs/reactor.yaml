# A stirred tank with an exothermic reaction, held at its unstable point by a cooling jacket.
rate: 20
model:
  parameters:
    dilution: 1/60
    k: {value: 1.2e9, range: [1.18e9, 1.22e9]}
    activation: 8750
    heat: 209
    cooling: 0.0349
  states:
    c: {unit: mol/l}
    T: {unit: K}
  inputs:
    jacket: {unit: K, min: 270, max: 330}
  disturbances:
    feed: {unit: K, bound: 2}
  define:
    reaction: k*exp(-activation/T)*c
  dynamics:
    c: dilution*(1 - c) - reaction
    T: dilution*(350 + feed - T) + heat*reaction + cooling*(jacket - T)
plant:
  plugin: sim
  parameters: {k: 1.22e9}
  initial: {c: 0.5, T: 350}
  disturbances: {feed: {switch: 2, dwell: 20}}
setpoint: {T: 350}
controller: {plugin: formula, law: {jacket: 330}}
fallback: {policy: lqr, Q: {T: 1}, R: {jacket: 0.02}}
safety:
  constraints:
    temperature: 340 <= T <= 358
