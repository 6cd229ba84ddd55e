# Where tuning starts for the shaped covariance: the weights of tasks/paper.py suit the diagonal one, and crush with this.
weights:
  settle: {coupling: 200, to_target: 4.5, object_orientation: 1.8, orientation: 2}
  carry: {coupling: 200, to_target: 4.5, object_orientation: 1.8, orientation: 2}
