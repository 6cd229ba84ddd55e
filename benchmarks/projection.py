"""The ADMM projection beside OSQP on the same QPs: how far apart the answers lie, and how much faster ADMM is."""

import time

import jax
import numpy as np

from prism_core.limits import Limits
from prism_core.settings import Settings
from prism_core.spline import POINTS
from prism_planner.motion.projection import Projection
from prism_planner.optimize.noise import bumps
from reference_qp import reference_projection

SAMPLES = 48


def main() -> None:
    limits, rng = Limits.of(Settings()), np.random.default_rng(1000)
    joints = len(limits.joint_names)
    projection, anchor, origin = Projection.factorise(limits, 1), np.zeros((joints, POINTS)), np.zeros(joints)
    solve, project = jax.jit(Projection.solve, static_argnums=(4, 5)), jax.jit(Projection.__call__)
    smooth = rng.normal(size=(SAMPLES, joints, 3)) @ np.asarray(bumps(projection.free, 3))
    kinds = {"smooth, σ 0.3": 0.3 * smooth, "white, σ 1": rng.normal(size=smooth.shape)}
    print("RMS distance from OSQP, rad/s: ADMM converged | ADMM, 20 iterations | with the ratio test || speed ratio")
    for name, raw in kinds.items():
        exact = reference_projection(raw, anchor, origin, limits, 1)
        answers = (solve(projection, raw, anchor, origin, *each) for each in ((3000, 0.0), (20, 0.0)))
        distances = [
            np.sqrt(np.mean((each - exact) ** 2)) for each in (*answers, project(projection, raw, anchor, origin))
        ]
        began = time.perf_counter()
        reference_projection(raw, anchor, origin, limits, 1, precise=False)  # its default tolerance
        middle = time.perf_counter()
        for _ in range(10):
            project(projection, raw, anchor, origin).block_until_ready()
        ratio = (middle - began) / ((time.perf_counter() - middle) / 10)
        print(f"{name}: {' | '.join(f'{each:.2g}' for each in distances)} || {ratio:.0f}×")


if __name__ == "__main__":
    main()
