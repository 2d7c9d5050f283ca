# Two links in a vertical plane, with a mass at the end of each, kept away from a wall.
rate: 1000
model:
  parameters: {m1: 1.5, m2: {value: 1, range: [0.96, 1.04]}, l1: 0.4, l2: 0.3, g: 9.81}
  states:
    q1: {unit: rad}             # from hanging
    q2: {unit: rad}
    w1: {unit: rad/s}
    w2: {unit: rad/s}
  inputs:
    shoulder: {unit: N m, min: -25, max: 25}
    elbow: {unit: N m, min: -8, max: 8}
  disturbances:
    touch: {unit: N m, bound: 0.1}
  define:
    c: m2*l1*l2
    M22: m2*l2^2
    M12: M22 + c*cos(q2)
    M11: (m1 + m2)*l1^2 + M22 + 2*c*cos(q2)
    G2: m2*g*l2*sin(q1 + q2)
    r1: shoulder + c*sin(q2)*(2*w1*w2 + w2^2) - (m1 + m2)*g*l1*sin(q1) - G2 - 0.2*w1
    r2: elbow + touch - c*sin(q2)*w1^2 - G2 - 0.05*w2
    det: M11*M22 - M12^2
  dynamics:
    q1: w1
    q2: w2
    w1: (M22*r1 - M12*r2)/det
    w2: (M11*r2 - M12*r1)/det
plant:
  plugin: sim
  parameters: {m2: 1.04}
  initial: {q1: 0.3, q2: 0.6}
  disturbances: {touch: {switch: 0.1}}
setpoint: {q1: 0.3, q2: 0.6}
controller: {plugin: formula, law: {shoulder: 25, elbow: 8}}
dob: {bandwidth: 30}
fallback: {policy: lqr, Q: {q1: 400, q2: 400, w1: 10, w2: 10}, R: {shoulder: 1, elbow: 4}}
safety:
  constraints:
    wall: l1*sin(q1) + l2*sin(q1 + q2) <= 0.55
    shoulder: -0.6 <= q1 <= 1.2
    elbow: -0.3 <= q2 <= 1.5
