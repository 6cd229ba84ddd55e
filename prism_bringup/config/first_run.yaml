# Slow and gentle, for a first run. Real and emulated arms take each of these that your settings leave out.
# Give this file to try them in simulation, or after your own to slow down again: config:=cell.yaml:first_run.yaml
limits:
  velocity: 0.25
  acceleration: 0.5
  jerk: 2.0
  tool_speed: 0.1
  force_n: 70
task:
  time_limit_s: 120
