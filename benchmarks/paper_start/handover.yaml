# Where tuning starts for the shaped covariance: the weights of tasks/paper.py suit the diagonal one, and crush with this.
weights:
  approach: {orientation: 15}
  insert: {orientation: 15}
  part: {contacts: 100, orientation: 2}
