# Open a drawer, put a bracket in it, and shut it.
objects:
  chest: {file: things/chest.xml, fixed: true, start: {xyz: [-0.15, 0.35]}}
  bracket: {file: things/bracket.obj, mass: 0.12, start: {xyz: [0.3, -0.2], yaw_deg: 30}}
steps:
  - actuate: {joint: chest/slide, to: 0.16}
  - place: {object: bracket, onto: chest/drawer}
  - actuate: {joint: chest/slide, to: 0}
