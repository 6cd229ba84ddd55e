limits: {velocity: [1, 1, 0.8, 1, 1, 1]}
obstacles:
  - {name: wall, shape: box, size: [0.4, 0.02, 0.22], xyz: [0, 0, 0.11], yaw_deg: 10}
frames:
  world: {xyz: [0.3, -0.6, 0], rpy_deg: [90, 0, 180]}
objects:
  payload: {offset: [0, 0, -0.11], rpy_deg: [0, 0, 30], max_age_s: 0.2}
task: {time_limit_s: 0.2}
