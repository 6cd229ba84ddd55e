"""The projection QP written out afresh for OSQP, from the definitions of the spline."""

import numpy as np
import osqp
from scipy import sparse

from prism_core.spline import PERIOD, POINTS
from prism_planner.motion.projection import POSITION_AIM, RATE_AIM

PRECISE = {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iter": 10**6}


def reference_projection(raw, anchor, origin, limits, latency_periods, precise=True):
    """(samples, 12, POINTS). Each joint's problem is factorised once, and solved for each sample."""
    eye, free = np.eye(POINTS), np.arange(latency_periods + 2, POINTS - 2)
    position = PERIOD * (np.tri(POINTS + 1, POINTS, -1) - (5 * eye[0] + eye[1]) / 6)
    blocks = [eye, np.diff(eye, axis=0) / PERIOD, np.diff(eye, 2, axis=0) / PERIOD**2, position]
    rows, result = np.vstack(blocks), np.repeat(anchor[None], len(raw), axis=0)
    result[..., free] = 0
    live = rows[:, free].any(axis=1)
    for joint in range(12):
        rates = np.repeat(RATE_AIM * limits.rates[:, joint], [len(block) for block in blocks[:3]])
        fixed, each_position = rows @ result[0, joint], np.ones(POINTS + 1)
        low = np.r_[-rates, (limits.lower[joint] + POSITION_AIM - origin[joint]) * each_position] - fixed
        high = np.r_[rates, (limits.upper[joint] - POSITION_AIM - origin[joint]) * each_position] - fixed
        # With rows divided by their limits, and its own scaling off, OSQP needs some forty times fewer iterations.
        scale, solver = (
            1 / np.r_[rates, (limits.upper[joint] - limits.lower[joint]) / 2 * each_position][live],
            osqp.OSQP(),
        )
        cost, scaled = sparse.csc_matrix(np.eye(len(free))), sparse.csc_matrix(scale[:, None] * rows[live][:, free])
        options = {"scaling": 0, "verbose": False} | (PRECISE if precise else {})
        solver.setup(cost, np.zeros(len(free)), scaled, scale * low[live], scale * high[live], **options)
        for sample in range(len(raw)):
            solver.update(q=-raw[sample, joint, free])
            result[sample, joint, free] = solver.solve(raise_error=True).x
    return result
