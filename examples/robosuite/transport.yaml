steps:
  - place: {object: start_bin_lid, to: {xyz: [-0.2, -0.45]}}
  - place: {object: trash, onto: trash_bin}
  - place: {object: payload, onto: target_bin}
