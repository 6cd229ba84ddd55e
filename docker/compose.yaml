# docker compose -f docker/compose.yaml up sim | sim-gpu | real | ursim
# Every service has a profile, so a bare `up` starts nothing.
x-prism: &prism
  image: prism
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true
  stop_signal: SIGINT
  network_mode: host  # ROS stays on the host's loopback, where the host's own tools find it

x-gpu: &gpu
  resources:
    reservations:
      devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

x-ursim: &ursim
  image: universalrobots/ursim_e-series
  profiles: [ursim]
  environment: {ROBOT_MODEL: UR5}

services:
  sim:
    <<: *prism
    profiles: [sim]
    command: [ros2, launch, prism_bringup, prism.launch.py, "task:=${TASK:-ball}"]

  sim-gpu:
    <<: *prism
    profiles: [sim-gpu]
    deploy: *gpu
    command: [ros2, launch, prism_bringup, prism.launch.py, "task:=${TASK:-ball}"]

  # CELL is a folder that holds cell.yaml, with the arms' addresses. Bags go there too.
  real:
    <<: *prism
    profiles: [real]
    volumes: [{type: bind, source: "${CELL:-./cell}", target: /cell, bind: {create_host_path: false}}]
    command:
      [ros2, launch, prism_bringup, prism.launch.py, "hardware:=ur_rtde", "task:=${TASK:-ball}",
       "config:=/cell/cell.yaml", "record:=/cell/bags"]

  # Two of UR's own simulators, on loopback addresses of their own. Each pendant is at port 6080 of its address.
  ursim-left:
    <<: *ursim
    ports: ["127.0.0.3:6080:6080", "127.0.0.3:29999:29999", "127.0.0.3:30003-30004:30003-30004"]

  ursim-right:
    <<: *ursim
    ports: ["127.0.0.4:6080:6080", "127.0.0.4:29999:29999", "127.0.0.4:30003-30004:30003-30004"]

  ursim:
    <<: *prism
    profiles: [ursim]
    depends_on: [ursim-left, ursim-right]
    command:
      [ros2, launch, prism_bringup, prism.launch.py, "hardware:=ur_rtde", "config:=/opt/prism/src/docker/ursim.yaml"]
