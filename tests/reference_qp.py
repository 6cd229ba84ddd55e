"""The projection QP written out afresh for OSQP, from the definitions of the spline."""

import numpy as np
import osqp
from scipy import sparse

from prism_core.spline import PERIOD, POINTS
from prism_planner.motion.projection import POSITION_AIM, RATE_AIM


def reference_projection(raw, anchor, origin, limits, latency_periods, tolerance=1e-5):
    """(samples, 12, POINTS). Each joint's problem is factorised once, and solved for each sample."""
    eye, fixed = np.eye(POINTS), [*range(latency_periods + 2), POINTS - 2, POINTS - 1]
    position = PERIOD * (np.tri(POINTS + 1, POINTS, -1) - (5 * eye[0] + eye[1]) / 6)
    blocks = [eye, np.diff(eye, axis=0) / PERIOD, np.diff(eye, 2, axis=0) / PERIOD**2, position]
    rows, result = sparse.csc_matrix(np.vstack([*blocks, eye[fixed]])), np.empty_like(raw)
    for joint in range(12):
        rates = np.repeat(RATE_AIM * limits.rates[:, joint], [len(block) for block in blocks[:3]])
        stops = np.array([limits.lower[joint] + POSITION_AIM, limits.upper[joint] - POSITION_AIM]) - origin[joint]
        low, high = (
            np.r_[sign * rates, np.full(POINTS + 1, stop), anchor[joint, fixed]]
            for sign, stop in zip((-1, 1), stops, strict=True)
        )
        scale = 1 / np.r_[rates, np.full(POINTS + 1 + len(fixed), 0.25)]  # unscaled, OSQP takes many times as long
        solver = osqp.OSQP()
        solver.setup(
            sparse.csc_matrix(eye),
            np.zeros(POINTS),
            sparse.csc_matrix(sparse.diags(scale) @ rows),
            scale * low,
            scale * high,
            eps_abs=tolerance,
            eps_rel=tolerance,
            max_iter=100_000,
            verbose=False,
        )
        for sample in range(len(raw)):
            solver.update(q=-raw[sample, joint])
            result[sample, joint] = solver.solve(raise_error=True).x
    return result
