# The hammer lies beyond the right arm's reach, so the left one hands it over.
steps:
  - carry: {object: hammer, with: right, by: hammer/handle, to: {xyz: [0, 0.15, 0.4]}}
