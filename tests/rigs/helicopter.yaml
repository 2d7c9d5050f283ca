# A twin-rotor helicopter on a boom: six states, and two rotors that must carry its weight.
rate: 500
model:
  parameters:
    k: {value: 0.12, range: [0.116, 0.124]}   # N/V
    boom: 0.66
    arm: 0.178
    weight: 0.75                # N, at the boom's end
    Je: 0.91
    Jp: 0.036
    Jt: 0.95
  states:
    elevation: {unit: rad}
    pitch: {unit: rad}
    travel: {unit: rad}
    climb: {unit: rad/s}
    roll: {unit: rad/s}
    turn: {unit: rad/s}
  inputs:
    front: {unit: V, min: 0, max: 12}
    back: {unit: V, min: 0, max: 12}
  disturbances:
    gust: {unit: N m, bound: 0.02}
    cable: {unit: N m, bound: 0.004}
  define:
    thrust: k*(front + back)
  dynamics:
    elevation: climb
    pitch: roll
    travel: turn
    climb: (boom*(thrust*cos(pitch) - weight*cos(elevation)) + gust)/Je
    roll: arm*k*(front - back)/Jp - 0.1*roll
    turn: (boom*thrust*cos(elevation)*sin(pitch) + cable)/Jt - 0.05*turn
plant:
  plugin: sim
  parameters: {k: 0.124}
  disturbances: {gust: {switch: 0.02}, cable: {switch: 0.004}}
controller: {plugin: formula, law: {front: 12, back: 8}}
dob: {bandwidth: 15}
fallback:
  policy: lqr
  Q: {elevation: 100, pitch: 10, travel: 10, climb: 10, roll: 1, turn: 10}
  R: {front: 0.1, back: 0.1}
safety:
  constraints:
    elevation: abs(elevation) <= 0.45
    pitch: abs(pitch) <= 0.7
    travel: abs(travel) <= 2
