# A UR20 beside a UR30, for `ball`, `tray` and `box`.
cell:
  left: {model: ur20, base: {xyz: [-1.2, 0, 0], yaw_deg: 0}}
  right: {model: ur30, base: {xyz: [1.0, 0, 0], yaw_deg: 180}}
