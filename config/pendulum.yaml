# A pendulum swung up by a table that was trained on the model alone. The simulated pendulum is
# longer than the model's, and something pushes it; the DOB makes up the difference.
name: pendulum
rate: 1000                      # Hz

model:
  parameters:
    l: {value: 1.0, range: [0.9, 1.1]}      # m, with 1 kg at its end
    g: 9.81
    damping: 0.2                # 1/s
  states:
    theta: {unit: rad, periodic: true}      # 0 is hanging
    omega: {unit: rad/s}
  inputs:
    torque: {unit: N m, min: -12, max: 12}
  disturbances:
    push: {unit: N m, bound: 2}
  dynamics:
    theta: omega
    omega: (torque + push)/l^2 - g/l*sin(theta) - damping*omega

plant:
  plugin: sim
  parameters: {l: 1.1}          # the truth, where it differs from the model
  disturbances: {push: 2*sin(2*t)}

setpoint: {theta: pi}

controller:
  plugin: qpolicy
  table: pendulum.safetensors   # ctrlctl train q pendulum.yaml -o pendulum.safetensors

train:
  q:
    grid:
      theta: 120                # nodes round the circle
      omega: {range: [-8, 8], nodes: 121}
    actions: {torque: [-5, 0, 5]}           # too weak to lift it; the rest is left to the DOB
    cost: (theta - theta.setpoint)^2 + 0.01*omega^2 + 0.0001*torque^2
    period: 0.1                 # s
    discount: 0.99

dob: {bandwidth: 25}            # rad/s

fallback:                       # cancels gravity, and leads the pendulum down
  policy: formula
  law:
    torque: l^2*(g/l*sin(theta) + damping*omega - 6*theta - 4*omega)

safety:
  filter: robust
  constraints:
    speed: abs(omega) <= 7
    cable: abs(theta) <= 4
