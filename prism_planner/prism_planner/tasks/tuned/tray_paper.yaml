# prism tune tray --preset paper-hand-set --config benchmarks/paper_start/tray.yaml --trials 20 --episodes 2 --finalists 2 --final-episodes 8 --out results/tune-tray-paper
# No finalist beat the start on fresh seeds, so its weights stay: 8/8 successes at a cost of 13.5.
weights:
  reach: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0, alignment: 25.0, distance: 50.0}
  approach: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0, alignment: 25.0, distance: 50.0}
  grasp: {collision: 100.0, posture: 0.05, contacts: 20.0, orientation: 10.0, alignment: 25.0, distance: 50.0}
  settle: {collision: 100.0, posture: 0.05, relative_velocity: 3.0, orientation: 2.0, distance: 50.0, coupling: 200.0,
    to_target: 4.5, object_orientation: 1.8}
  carry: {collision: 100.0, posture: 0.05, relative_velocity: 3.0, orientation: 2.0, distance: 50.0, coupling: 200.0,
    to_target: 4.5, object_orientation: 1.8}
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
