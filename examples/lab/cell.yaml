# A cell unlike the benchmark's. Give a task's file after it: --config cell.yaml --config ball.yaml
cell:
  left:
    base: {xyz: [-0.66, 0.08, 0.12], yaw_deg: 90}
    kinematics: left_kinematics.yaml
    joint_prefix: alice_
    tool: {type: hand_e, yaw_deg: 0, length: 0.157, mass: 1.1, speed: 0.05, force: 25}
  right:
    base: {xyz: [0.72, -0.05, 0], yaw_deg: -135}
    kinematics: right_kinematics.yaml
    joint_prefix: bob_
    tool: {type: 2f85, yaw_deg: 90, length: 0.175, mass: 1.05}
  fixtures:
    - {name: riser, shape: box, size: [0.24, 0.24, 0.12], xyz: [-0.66, 0.08, 0.06]}
limits:
  # The cables allow each base less than a turn, and the last wrists a little more.
  position: [[-3.3, 0.3], [-3.1, 0], 2.8, 6.2, 3.1, 4, [-2.6, 1], [-3.1, 0], 2.8, 6.2, 3.1, 4]
frames:
  world: {xyz: [0.3, -0.6, 0], rpy_deg: [90, 0, 180]}  # the tracker's, with y up
