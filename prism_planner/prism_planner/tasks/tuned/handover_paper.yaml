# prism tune handover --preset paper-hand-set --config benchmarks/paper_start/handover.yaml --trials 20 --episodes 2 --finalists 2 --final-episodes 8 --out results/tune-handover-paper
# No finalist beat the start on fresh seeds, so its weights stay: 8/8 successes at a cost of 36.7.
weights:
  reach: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  approach: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 15.0}
  grasp: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  lift: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  present: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  meet: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  insert: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 15.0}
  take: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  settle: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0, relative_velocity: 3.0}
  give: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  part: {collision: 100.0, posture: 0.05, contacts: 100.0, orientation: 2.0}
  carry: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  lower: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  release: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
  retreat: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0}
preset: paper
planner:
  optimizer: mppi
  covariance: shaped
  sampler: projection
  physics: contact
  white_noise: null
  samples: 64
  iterations: 1
  latency_periods: 1
  guidance: true
  shaped: {spread: 0.05, stretch: 0.7, effective_share: 0.15}
  mppi: {noise: 0.06, noise_floor: 0.035, temperature: 0.1, step_size: 0.6}
  cem: {noise: 0.06, noise_floor: 0.035, elite_share: 0.05, step_size: 0.6}
  lowpass: {cutoff_hz: 1.0}
  savgol: {window: 15}
  gauss_newton: {noise: 0.002, wide_noise: 0.15}
  options: {}
