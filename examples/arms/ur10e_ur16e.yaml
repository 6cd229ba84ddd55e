# A UR10e beside a UR16e, for `ball`, `tray` and `box`.
cell:
  left: {model: ur10e, base: {xyz: [-0.9, 0, 0], yaw_deg: 0}}
  right: {model: ur16e, base: {xyz: [0.74, 0, 0], yaw_deg: 180}}
