# prism tune ball --trials 4 --episodes 1 --finalists 1 --final-episodes 2 --workers 1 --set task.time_limit_s=0.2 --out study
# No finalist beat the start on fresh seeds, so its weights stay: 0/2 successes at a cost of 112.1.
weights:
  reach: {tools: 10.0, pointing: 3.0, clearance: 15.0, posture: 0.02, singularity: 2.0, speed: 1.0, smoothness: 0.05,
    headroom: 2.0, undisturbed: 20.0, hands_off: 15.0}
  squeeze: {tools: 10.0, pointing: 3.0, clearance: 15.0, posture: 0.02, singularity: 2.0, speed: 1.0, smoothness: 0.05,
    headroom: 2.0, undisturbed: 20.0, grip: 20.0}
  carry: {goal: 10.0, pointing: 3.0, slip: 8.0, grip: 20.0, twist: 3.0, internal_force: 0.01, relative_velocity: 0.5,
    clearance: 15.0, posture: 0.02, singularity: 2.0, speed: 1.0, smoothness: 0.05, headroom: 2.0}
