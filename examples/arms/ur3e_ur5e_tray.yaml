# The same pair for `tray`. From where it presses on a ball, the UR3e reaches under half of the tray's goals.
cell:
  left: {model: ur3e, base: {xyz: [-0.4, 0.3, 0.35], yaw_deg: -35}}
  right: {model: ur5e, base: {xyz: [0.62, 0, 0], yaw_deg: 180}}
  fixtures:
    - {name: riser, shape: box, size: [0.14, 0.14, 0.35], xyz: [-0.4, 0.3, 0.175], yaw_deg: -35}
