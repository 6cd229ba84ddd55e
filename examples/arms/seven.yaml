# A seven-joint arm from a URDF, beside the default UR5e:
#     prism run box --config examples/arms/seven.yaml
cell:
  right:
    model: {file: seven.urdf, flange: flange}
    base: {xyz: [1.0, 0, 0], yaw_deg: 180}   # further out than a UR5e, since its elbow bends only to 120°
