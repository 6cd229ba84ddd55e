# A soft ball between the closed grippers, with one marker on top.
task:
  payload: {radius: 0.09, mass: [0.1, 0.25], friction: [0.8, 1.1], stiffness: 2000}
  squeeze_n: 16
objects:
  payload: {topic: /vrpn_mocap/ball/pose, offset: [0, 0, -0.09], position_only: true, max_age_s: 0.2}
obstacles:
  - {name: wall, shape: box, size: [0.4, 0.02, 0.22], xyz: [0, 0, 0.11]}
