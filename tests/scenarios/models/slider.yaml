parameters: {m: 1}
states: {x: {unit: m}, v: {unit: m/s}}
inputs: {force: {unit: N, min: -10, max: 10}}
disturbances: {push: {unit: N, bound: 0.5}}
dynamics: {x: v, v: (force + push)/m}
