# Open a drawer, put a die in it, and shut it.
objects:
  chest: {file: things/chest.xml, fixed: true, start: {xyz: [-0.15, 0.35]}}
  die: {shape: box, size: [0.03, 0.03, 0.03], mass: 0.04, start: {xyz: [-0.3, -0.25], yaw_spread_deg: 180}}
steps:
  - actuate: {joint: chest/slide, to: 0.16}
  - place: {object: die, onto: chest/drawer}
  - actuate: {joint: chest/slide, to: 0}
