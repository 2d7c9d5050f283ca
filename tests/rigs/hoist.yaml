# A gantry crane that also hoists: six states, two inputs, and a rope that must hold the load.
rate: 1000
model:
  parameters: {M: 5, m: {value: 2, range: [1.9, 2.1]}, g: 9.81}
  states:
    x: {unit: m}
    v: {unit: m/s}
    rope: {unit: m}
    payout: {unit: m/s}
    swing: {unit: rad}
    spin: {unit: rad/s}
  inputs:
    drive: {unit: N, min: -30, max: 30}
    tension: {unit: N, min: 2, max: 45}
  disturbances:
    drag: {unit: N, bound: 0.8}
    wind: {unit: N, bound: 0.1}
  define:
    a: (drive + drag + tension*sin(swing) - 2*v)/M
  dynamics:
    x: v
    v: a
    rope: payout
    payout: g*cos(swing) - tension/m + rope*spin^2 - a*sin(swing)
    swing: spin
    spin: (wind/m - g*sin(swing) - a*cos(swing) - 2*payout*spin)/rope
plant:
  plugin: sim
  parameters: {m: 2.1}
  initial: {rope: 1}
  disturbances: {drag: {switch: 0.8}, wind: {switch: 0.1}}
setpoint: {rope: 1}
controller: {plugin: formula, law: {drive: 30, tension: 2}}
dob: {bandwidth: 20}
fallback:
  policy: lqr
  Q: {x: 10, v: 1, rope: 10, payout: 1, swing: 10, spin: 1}
  R: {drive: 0.02, tension: 0.02}
safety:
  constraints:
    rail: abs(x) <= 1.5
    rope: 0.5 <= rope <= 1.5
    swing: abs(swing) <= 0.4
