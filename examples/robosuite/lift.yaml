# Lift the pot by 10 cm or more. Its frame is at its middle, 7 cm over its base.
steps:
  - carry: {object: pot, with: both, to: {xyz: [0, 0, 0.21]}}
