# Slow and gentle, for a first run on real arms. Give it after your own cell's file: config:=cell.yaml:first_run.yaml
limits:
  velocity: 0.25
  acceleration: 0.5
  jerk: 2.0
  tool_speed: 0.1
  force_n: 70
task:
  time_limit_s: 120
