# Where tuning starts for the shaped covariance: the weights of tasks/paper.py suit the diagonal one, and crush with this.
weights:
  move: {distance: 400, to_target: 7.5, orientation: 5, alignment: 75}
