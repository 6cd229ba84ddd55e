# A crate that no gripper can take is pushed to a spot, and turned on the way.
objects:
  crate: {shape: box, size: [0.16, 0.12, 0.08], mass: 0.5, friction: [0.4, 0.6], start: {xyz: [-0.15, -0.1], yaw_spread_deg: 20}}
steps:
  - push: {object: crate, to: {xyz: [0.05, 0.1], yaw_deg: 45}}
