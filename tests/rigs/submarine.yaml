# A buoyant underwater vehicle in its vertical plane: six states, and two thrusters that hold it down.
rate: 100
model:
  parameters:
    surge_mass: 30
    heave_mass: {value: 45, range: [42, 48]}
    inertia: 3
    buoyancy: {value: 6, range: [5.5, 6.5]}     # N, beyond its weight
    righting: 8                                 # N m
  states:
    x: {unit: m}
    depth: {unit: m}
    pitch: {unit: rad}
    u: {unit: m/s}
    w: {unit: m/s}
    q: {unit: rad/s}
  inputs:
    ahead: {unit: N, min: -40, max: 40}
    down: {unit: N, min: -25, max: 35}
  disturbances:
    current: {unit: N, bound: 1}
  dynamics:
    x: u*cos(pitch) + w*sin(pitch)
    depth: w*cos(pitch) - u*sin(pitch)
    pitch: q
    u: (ahead + current + buoyancy*sin(pitch) - heave_mass*w*q - 6*u - 20*u*abs(u))/surge_mass
    w: (down - buoyancy*cos(pitch) + surge_mass*u*q - 10*w - 40*w*abs(w))/heave_mass
    q: (0.04*ahead - righting*sin(pitch) - 3*q)/inertia
plant:
  plugin: sim
  parameters: {heave_mass: 48, buoyancy: 5.5}
  initial: {depth: 2}
  disturbances: {current: {switch: 1, dwell: 2}}
setpoint: {depth: 2}
controller: {plugin: formula, law: {ahead: 40*sign(sin(0.2*t)), down: 35}}
dob: {bandwidth: 5}
fallback:
  policy: lqr
  Q: {x: 10, depth: 10, pitch: 1, u: 10, w: 10, q: 1}
  R: {ahead: 0.01, down: 0.01}
safety:
  constraints:
    tank: abs(x) <= 3
    depth: 0.5 <= depth <= 4
    pitch: abs(pitch) <= 0.5
