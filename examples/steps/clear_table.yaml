# Three things of different shapes go into a bin, each by whichever arm suits.
objects:
  bin: {file: things/bin.xml, fixed: true, start: {xyz: [0, 0.25]}}
  bracket: {file: things/bracket.obj, mass: 0.12, start: {xyz: [-0.3, -0.2], spread: [0.04, 0.04], yaw_spread_deg: 180}}
  die: {shape: box, size: [0.03, 0.03, 0.03], mass: 0.04, start: {xyz: [0.3, -0.15], yaw_spread_deg: 180}}
  roll: {shape: cylinder, radius: 0.018, length: 0.07, mass: 0.06, start: {xyz: [0.05, -0.25]}}
steps:
  - place: {object: bracket, onto: bin}
  - place: {object: die, onto: bin}
  - place: {object: roll, onto: bin}
