# The left tip is the peg's end, and the right one is the middle of the plate's hole.
steps:
  - move: {left: {relative_to: right, xyz: [0, 0, -0.07], rpy_deg: [0, 0, 0]}}
  - move: {left: {relative_to: right, xyz: [0, 0, 0.04], rpy_deg: [0, 0, 0]}}
