# A riderless bicycle at a steady speed, balanced by a steering servo and kept in its lane.
rate: 500
model:
  parameters:
    speed: {value: 4, range: [3.9, 4.1]}
    wheelbase: 1.05
    height: 0.55
    ahead: 0.45                 # m, from the rear wheel to the centre of mass
    g: 9.81
  states:
    lean: {unit: rad}
    roll: {unit: rad/s}
    steer: {unit: rad}
    heading: {unit: rad}
    lane: {unit: m}
  inputs:
    turn: {unit: rad/s, min: -2.5, max: 2.5}
  disturbances:
    gust: {unit: rad/s^2, bound: 0.15}
  dynamics:
    lean: roll
    roll: g/height*sin(lean) - speed*(speed*tan(steer) + ahead*turn)*cos(lean)/(height*wheelbase) + gust
    steer: turn
    heading: speed*tan(steer)/wheelbase
    lane: speed*sin(heading)
plant:
  plugin: sim
  parameters: {speed: 4.1}
  disturbances: {gust: {switch: 0.15}}
controller: {plugin: formula, law: {turn: 2.5*sign(sin(0.7*t))}}
dob: {bandwidth: 20}
fallback: {policy: lqr, Q: {lean: 10, roll: 1, steer: 1, heading: 2, lane: 1}, R: {turn: 2}}
safety:
  constraints:
    lane: abs(lane) <= 1.5
    lean: abs(lean) <= 0.3
    steer: abs(steer) <= 0.5
