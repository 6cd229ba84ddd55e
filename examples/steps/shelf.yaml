# Both arms reach into a shelf, turn their tools level, and come home: prism run examples/steps/shelf.yaml
cell:
  fixtures:
    - {name: lower_board, shape: box, size: [0.9, 0.25, 0.02], xyz: [0, 0.55, 0.15]}
    - {name: upper_board, shape: box, size: [0.9, 0.25, 0.02], xyz: [0, 0.55, 0.45]}
obstacles:
  - {name: post, shape: capsule, radius: 0.03, length: 0.6, xyz: [-0.15, 0.25, 0.3]}
steps:
  - move:
      left: {xyz: [-0.3, 0.52, 0.3], rpy_deg: [-90, 0, 0]}
      right: {xyz: [0.3, 0.52, 0.3], rpy_deg: [-90, 0, 0]}
  - move: {left: {xyz: [-0.2, -0.3, 0.15], rpy_deg: [180, 0, 30]}, right: {joints: [0, -1.6, 1.6, -1.6, -1.6, 0]}}
  - move: {right: {xyz: [0.2, -0.3, 0.4]}} # at any rotation
  - home: {}
