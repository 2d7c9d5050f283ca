# A pole on a cart whose acceleration is commanded, stepped by Euler's method. A fitted model with
# the terms sin(theta) and u*cos(theta) is exact for it: see docs/koopman.md.
name: pole
rate: 50                        # Hz

model:
  states:
    x: {unit: m}
    v: {unit: m/s}
    theta: {unit: rad, periodic: true}      # 0 is upright
    omega: {unit: rad/s}
  inputs:
    u: {min: -1, max: 1}        # the acceleration, in units of 100 m/s^2
  dynamics:
    x: v
    v: 100*u
    theta: omega
    omega: (9.8*sin(theta) - 100*u*cos(theta)) / 1.1
  integrator: {method: euler, step: 0.02}

plant: {plugin: sim}

setpoint: {x: 0}

# Random inputs, to learn from.
controller: {plugin: formula, law: {u: 0}}
excitation: {signal: noise, amplitude: 0.5}
