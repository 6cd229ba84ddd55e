# docker compose -f docker/compose.yaml up sim | sim-gpu | real | real-gpu | ursim | rviz
# docker compose -f docker/compose.yaml run --rm goal | arm
# Every service has a profile, so a bare `up` starts nothing.
x-prism: &prism
  image: prism
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true
  stop_signal: SIGINT
  network_mode: host  # ROS stays on the host's loopback, where the host's own tools find it
  volumes: [&cache "cache:/root/.cache"]  # compiled programs, or each start would compile anew

volumes: {cache: {}}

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
  real: &real
    <<: *prism
    profiles: [real]
    volumes: [*cache, {type: bind, source: "${CELL:-./cell}", target: /cell, bind: {create_host_path: false}}]
    command:
      [ros2, launch, prism_bringup, prism.launch.py, "hardware:=ur_rtde", "task:=${TASK:-ball}",
       "config:=/cell/cell.yaml", "record:=/cell/bags"]

  real-gpu:
    <<: *real
    profiles: [real-gpu]
    deploy: *gpu

  # On the host's X server, which must let it in: xhost +si:localuser:root
  rviz:
    <<: *prism
    profiles: [rviz]
    environment: {DISPLAY: "${DISPLAY:-:0}"}
    volumes: [/tmp/.X11-unix:/tmp/.X11-unix:ro]
    command: [ros2, launch, prism_bringup, view.launch.py]

  arm:
    <<: *prism
    profiles: [arm]
    command: [ros2, service, call, /prism/arm, std_srvs/srv/Trigger]

  # With no GOAL, it runs the launched task.
  goal:
    <<: *prism
    profiles: [goal]
    command: [ros2, action, send_goal, --feedback, /prism/run_task, prism_msgs/action/RunTask, "{${GOAL:-}}"]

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
