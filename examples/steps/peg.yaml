# A 20 mm peg goes 40 mm deep into a hole with 1 mm of play.
objects:
  peg: {shape: box, size: [0.02, 0.02, 0.1], mass: 0.1, start: {xyz: [-0.2, -0.2], yaw_spread_deg: 180}}
  socket: {file: things/socket.xml, fixed: true, start: {xyz: [-0.15, 0.15], yaw_deg: 20}}
steps:
  - insert: {object: peg, into: socket, to: {xyz: [0, 0, 0.06]}}
