# A pole balanced on a cart. The simulated pole is heavier than the model's, and something pushes.
name: cartpole
rate: 1000                      # Hz

model:
  parameters:
    M: 1.0                      # the cart, kg
    m: {value: 0.1, range: [0.09, 0.11]}    # the pole, kg; the filter covers the whole range
    l: 0.5                      # to the pole's centre, m
    g: 9.81
  states:
    x: {unit: m}
    v: {unit: m/s}
    theta: {unit: rad, periodic: true}      # 0 is upright
    omega: {unit: rad/s}
  inputs:
    force: {unit: N, min: -10, max: 10}
  disturbances:
    push: {unit: N, bound: 0.5}
  define:
    a: (force + push + m*l*omega^2*sin(theta)) / (M + m)
    alpha: (g*sin(theta) - a*cos(theta)) / (l*(4/3 - m*cos(theta)^2/(M + m)))
  dynamics:                     # the time derivative of each state
    x: v
    v: a - m*l*alpha*cos(theta)/(M + m)
    theta: omega
    omega: alpha

plant:
  plugin: sim
  parameters: {m: 0.11}         # the truth, where it differs from the model
  initial: {x: -1}
  disturbances: {push: 0.4*sin(2*t)}

setpoint: {x: 0}

controller:
  plugin: lqr
  rate: 50
  Q: {x: 1, v: 1, theta: 10, omega: 1}
  R: {force: 0.1}

dob: {bandwidth: 25}            # rad/s

fallback:                       # runs when the controller fails or is overridden
  policy: lqr
  about: {x: 0}
  Q: {x: 1, v: 1, theta: 10, omega: 1}
  R: {force: 0.1}

safety:
  filter: robust
  rate: 50
  horizon: 1.5                  # s
  constraints:
    track: abs(x) <= 2.4
    pole: abs(theta) <= 0.5
