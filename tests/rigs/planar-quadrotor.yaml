# A planar quadrotor: six states, two one-sided inputs, and a holding input that is not zero.
rate: 500
model:
  parameters: {m: {value: 0.5, range: [0.48, 0.52]}, J: 0.004, r: 0.15, g: 9.81}
  states: {y: {}, z: {}, phi: {}, vy: {}, vz: {}, p: {}}
  inputs: {f1: {min: 0, max: 6}, f2: {min: 0, max: 6}}
  disturbances: {wy: {bound: 0.1}, wz: {bound: 0.1}}
  dynamics: {y: vy, z: vz, phi: p, vy: (-(f1+f2)*sin(phi)+wy)/m, vz: ((f1+f2)*cos(phi)+wz)/m - g, p: r*(f2-f1)/J}
plant: {plugin: sim, initial: {z: 1}, parameters: {m: 0.52}, disturbances: {wy: {switch: 0.1}, wz: {switch: 0.1}}}
setpoint: {z: 1}
controller: {plugin: formula, law: {f1: 6, f2: 5}}
dob: {bandwidth: 20}
fallback: {policy: lqr, about: {z: 1}, Q: {y: 1, z: 1, phi: 1, vy: 1, vz: 1, p: 0.1}, R: {f1: 1, f2: 1}}
safety: {constraints: {wall: abs(y) <= 2, floor: z >= 0, ceil: z <= 2, tilt: abs(phi) <= 0.8}}
