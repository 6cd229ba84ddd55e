# A UR3e beside a UR5e, for `ball` and `box`. From the table, the UR3e would not reach the highest goals.
cell:
  left: {model: ur3e, base: {xyz: [-0.6, 0, 0.2], yaw_deg: 0}}
  right: {model: ur5e, base: {xyz: [0.7, 0, 0], yaw_deg: 180}}
  fixtures:
    - {name: riser, shape: box, size: [0.14, 0.14, 0.2], xyz: [-0.6, 0, 0.1]}
