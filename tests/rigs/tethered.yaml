# An angle that is periodic and tied by a cable, a wide range of length, and a formula fallback.
rate: 1000
model:
  parameters: {l: {value: 1, range: [0.9, 1.1]}, g: 9.81}
  states: {theta: {periodic: true}, omega: {}}
  inputs: {torque: {min: -12, max: 12}}
  disturbances: {push: {bound: 2}}
  dynamics: {theta: omega, omega: (torque+push)/l^2 - g/l*sin(theta) - 0.2*omega}
plant: {plugin: sim, parameters: {l: 0.9}, disturbances: {push: {switch: 2}}}
controller: {plugin: formula, law: {torque: 12*sign(omega+0.01)}}
dob: {bandwidth: 25}
fallback: {policy: formula, law: {torque: g*sin(theta) - 6*theta - 4*omega}}
safety: {constraints: {speed: abs(omega) <= 7, cable: abs(theta) <= 4}}
