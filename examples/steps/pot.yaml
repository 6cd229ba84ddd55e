# Two grippers lift a pot by its handles onto a shelf.
cell:
  fixtures:
    - {name: shelf, shape: box, size: [0.5, 0.26, 0.16], xyz: [0, 0.3, 0.08]}
objects:
  pot: {file: things/pot.xml, start: {xyz: [0, -0.15], spread: [0.03, 0.03], yaw_spread_deg: 15}}
steps:
  - place: {object: pot, onto: shelf, with: both}
