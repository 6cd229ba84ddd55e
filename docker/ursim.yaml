# The benchmark's cell with no wall, for `ball`.
cell:
  left: {address: 127.0.0.3, base: {xyz: [-0.7, 0, 0], yaw_deg: 0}, tool: {type: palm, yaw_deg: 0}}
  right: {address: 127.0.0.4, base: {xyz: [0.7, 0, 0], yaw_deg: 180}, tool: {type: palm, yaw_deg: 0}}
obstacles: []
task: {payload: {radius: 0.11, mass: 0.2}}
