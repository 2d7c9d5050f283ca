# Twenty lags in a row at 10 kHz: 65 signals.
name: wide
rate: 10000
model:
  states:
    x1: {unit: V}
    x2: {unit: V}
    x3: {unit: V}
    x4: {unit: V}
    x5: {unit: V}
    x6: {unit: V}
    x7: {unit: V}
    x8: {unit: V}
    x9: {unit: V}
    x10: {unit: V}
    x11: {unit: V}
    x12: {unit: V}
    x13: {unit: V}
    x14: {unit: V}
    x15: {unit: V}
    x16: {unit: V}
    x17: {unit: V}
    x18: {unit: V}
    x19: {unit: V}
    x20: {unit: V}
  inputs:
    u: {unit: V, min: -2, max: 2}
  dynamics:
    x1: 20*(u - x1)
    x2: 20*(x1 - x2)
    x3: 20*(x2 - x3)
    x4: 20*(x3 - x4)
    x5: 20*(x4 - x5)
    x6: 20*(x5 - x6)
    x7: 20*(x6 - x7)
    x8: 20*(x7 - x8)
    x9: 20*(x8 - x9)
    x10: 20*(x9 - x10)
    x11: 20*(x10 - x11)
    x12: 20*(x11 - x12)
    x13: 20*(x12 - x13)
    x14: 20*(x13 - x14)
    x15: 20*(x14 - x15)
    x16: 20*(x15 - x16)
    x17: 20*(x16 - x17)
    x18: 20*(x17 - x18)
    x19: 20*(x18 - x19)
    x20: 20*(x19 - x20)
controller: {plugin: formula, isolation: inline, law: {u: sign(sin(3*t))}}
