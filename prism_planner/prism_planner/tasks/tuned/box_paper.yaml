# prism tune box --preset paper-hand-set --config benchmarks/paper_start/box.yaml --trials 20 --episodes 2 --finalists 2 --final-episodes 8 --out results/tune-box-paper
# On fresh seeds, trial 18 has 8/8 successes at a cost of 11.4; the start has 8/8 successes at a cost of 12.1.
weights:
  pick: {collision: 350.6, posture: 0.03739, relative_velocity: 0.3355, orientation: 1.453, distance: 66.31, payload_collision: 332.4,
    contacts: 38.02}
  move: {collision: 350.6, posture: 0.03739, relative_velocity: 0.3355, orientation: 4.934, distance: 251.3, alignment: 64.15,
    to_target: 4.633, object_orientation: 3.779}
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
