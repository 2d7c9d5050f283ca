# Slow enough for an emulated processor.
name: slow
rate: 20
model:
  states: {level: {unit: m}}
  inputs: {flow: {unit: m/s, min: -5, max: 5}}
  dynamics: {level: flow - level}
setpoint: {level: 1}
controller: {plugin: formula, law: {flow: 1}, timeout: 30}
