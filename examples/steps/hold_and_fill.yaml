# The left arm holds a box in the air while the right one fills it.
objects:
  box: {file: things/box.xml, start: {xyz: [-0.3, 0.2]}}
  die: {shape: box, size: [0.03, 0.03, 0.03], mass: 0.04, start: {xyz: [0.3, -0.2], yaw_spread_deg: 180}}
  roll: {shape: cylinder, radius: 0.015, length: 0.05, mass: 0.03, start: {xyz: [0.3, 0.15]}}
steps:
  - carry: {object: box, to: {xyz: [0, 0, 0.12], yaw_deg: 0}, with: left}
  - place: {object: die, onto: box}
  - place: {object: roll, onto: box}
  - place: {object: box, to: {xyz: [-0.3, -0.2]}}
