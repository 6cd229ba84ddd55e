task:
  payload: {size: 0.035, mass: [0.03, 0.08]}
objects:
  payload: {topic: /vrpn_mocap/cube/pose, offset: [0, -0.0175, 0], rpy_deg: [-90, 0, 0]}
obstacles:
  - {name: sphere_1, shape: sphere, radius: 0.05, xyz: [0, 0.25, 0.45]}
  - {name: sphere_2, shape: sphere, radius: 0.05, xyz: [0, -0.2, 0.55]}
  - {name: sphere_3, shape: sphere, radius: 0.08, xyz: [0.05, 0, 0.68]}
