# A hydraulic cylinder behind a proportional valve, which lifts a load.
rate: 1000
model:
  parameters:
    mass: {value: 200, range: [190, 210]}
    area: 0.001                 # m^2
    stiffness: 4e10             # Pa for each m^3 that is pressed in
    valve: 1e-7
    supply: 1e7
    g: 9.81
  states:
    stroke: {unit: m}
    speed: {unit: m/s}
    pressure: {unit: Pa}
  inputs:
    spool: {min: -1, max: 1}
  disturbances:
    rub: {unit: N, bound: 60}
  dynamics:
    stroke: speed
    speed: (area*pressure - 800*speed + rub)/mass - g
    pressure: stiffness*(valve*spool*sqrt(supply - pressure) - area*speed - 2e-12*pressure)
plant:
  plugin: sim
  parameters: {mass: 210}
  initial: {stroke: 0.2, pressure: 2e6}
  disturbances: {rub: {switch: 60}}
setpoint: {stroke: 0.2}
controller: {plugin: formula, law: {spool: sign(sin(t))}}
fallback: {policy: lqr, Q: {stroke: 100, speed: 2, pressure: 1e-13}, R: {spool: 2}}
safety:
  constraints:
    stroke: 0.02 <= stroke <= 0.4
    pressure: 3e5 <= pressure <= 6e6
