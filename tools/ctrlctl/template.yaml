# A rig to start from: a motor lifts an arm against gravity. Put your own equations in its place.
#
#     ctrlctl check template.yaml    what was derived from it
#     ctrlctl sim template.yaml      play the scenario at the end of this file
#     ctrld template.yaml            run it in real time
name: "template"
rate: 500                       # Hz

model:                          # what you believe; every other part is derived from it
  parameters:
    J: 0.02                     # kg m^2
    m: {value: 0.5, range: [0.47, 0.53]}    # kg; the safety filter covers the whole range
    l: 0.2                      # m
    b: 0.01                     # N m s
    g: 9.81
  states:
    angle: {unit: rad}          # 0 hangs down
    speed: {unit: rad/s}
  inputs:
    torque: {unit: N m, min: -3, max: 3}
  disturbances:
    load: {unit: N m, bound: 0.1}
  dynamics:                     # the time derivative of each state
    angle: speed
    speed: (torque + load - b*speed - m*g*l*sin(angle)) / J

plant:                          # what is true; for hardware, name its driver here
  plugin: sim
  parameters: {m: 0.52}         # a plant that equals its model flatters any controller
  disturbances: {load: -0.03}

setpoint: {angle: 0.5}

controller:
  plugin: lqr                   # or pid, formula, or the path of your own
  Q: {angle: 10, speed: 0.1}    # what an error costs
  R: {torque: 1}                # what effort costs

dob: {bandwidth: 30}            # rad/s; cancels what the model does not explain

fallback:                       # takes over when the controller fails, or would go too far
  policy: lqr
  about: {angle: 0}
  Q: {angle: 10, speed: 0.1}

safety:                         # the filter keeps these, whatever the controller asks for
  constraints:
    travel: abs(angle) <= 1.2

scenario:                       # a regression test for `ctrlctl sim`; the daemon ignores it
  duration: 6                   # s
  cost: (angle - angle.setpoint)^2 + 0.01*torque^2
  events:
    - {at: 2, setpoint: {angle: 0.8}}
    - {at: 4, plant: {disturbances: {load: 0.08}}}
  expect:
    arrives: {settles: abs(angle - 0.8) <= 0.01, from: 2, by: 3, to: 4}
    overshoot: {never: angle - 0.8, exceeds: 0.05}
    holds: {always: abs(angle - 0.8) <= 0.02, from: 4}
    protected: {guarantee: invariant}
    running: {mode: armed}
