"""Follows a path of the tools in joint space, without a jump, as the search will when it runs.

Exact inverse kinematics cannot say whether a path can be followed: at a singularity it changes its branch or spins a
wrist. Damped least squares passes through where the path allows that, and falls behind where it does not.
"""

import jax
import jax.numpy as jnp
import numpy as np

from prism_core.limits import Limits
from prism_core.pose import Array, Floats, Pose, rotation_error
from prism_core.robot.kinematics import Chain
from prism_core.robot.singularity import damped_inverse, jacobian, lever
from prism_planner.compiled import Compiled
from prism_planner.optimize.packing import Packing, pack
from prism_planner.scene.scene import Scene

STARTS, POSES = 8, 72  # a call, at the most
ITERATIONS = 4  # for each pose
DAMPING = 0.03**2
LONGEST_STEP = 0.12  # rad, of any joint in one iteration
KEEP_OFF, PULL = 0.35, 0.2  # a spare joint moves any other away from a limit that is this near, rad, by this share


class Tracer:
    """One program serves every cell with as many arms and joints."""

    def __init__(self, scene: Scene, limits: Limits) -> None:
        self._robot, robot = scene.robot, scene.robot
        self._exists = robot.by_arm(np.ones(robot.joints)) > 0
        spare = np.array([arm.joints > 6 for arm in robot.arms])[robot.arm_of]
        inner = np.where(spare, [limits.lower + KEEP_OFF, limits.upper - KEEP_OFF], [[-1e3], [1e3]])
        chain = robot.chain._replace(flange=robot.chain.flange @ scene.tools.tips)
        levers = np.array([lever(arm.model) for arm in robot.arms])
        self._arms = jax.device_put((chain, levers, robot.by_arm(inner), self._exists))
        self._follow = Compiled(_follow, "any arms")

    def __call__(self, starts: Floats, tips: Pose) -> tuple[Floats, Floats]:
        """From `starts` (n, joints) through the poses `tips` (m, arms), a few centimetres apart.

        Returns:
            The angles (m, n, joints), whatever the limits, and how far each tip is off (m, n, arms, 2): m and rad.
        """
        count, rows = len(tips.position), np.minimum(np.arange(POSES), len(tips.position) - 1)
        first = np.resize(self._robot.by_arm(starts), (STARTS, *self._exists.shape))
        packing, packed = pack((first, Pose(tips.position[rows], tips.rotation[rows]), np.array(count, float)))
        found = np.asarray(self._follow(packing, self._arms, packed), float)[:count, : len(starts)]
        return found[..., :-2][..., self._exists], found[..., -2:]


def _follow(packing: Packing, arms: tuple[Chain, Array, Array, Array], packed: Array) -> Array:
    (chain, levers, inner, exists), (first, path, count) = arms, packing.unpack(packed)

    def iterate(index: Array, last: tuple[Array, Array]) -> tuple[Array, Array]:
        (angles, found), number = last, index // ITERATIONS
        tips, slopes = jacobian(chain, levers[:, None, None], angles)
        slopes *= exists[:, None]
        offset, turn = path.position[number] - tips.position, rotation_error(path.rotation[number], tips.rotation)
        misses = jnp.stack([jnp.linalg.norm(each, axis=-1) for each in (offset, turn)], axis=-1)
        pull = PULL * (jnp.clip(angles, *inner) - angles)
        error = jnp.concatenate([offset / levers[:, None], turn], axis=-1) - (slopes * pull[..., None, :]).sum(axis=-1)
        along = (damped_inverse(slopes, DAMPING) * error[..., None, :]).sum(axis=-1)
        step = pull + (slopes * along[..., None]).sum(axis=-2)
        step /= jnp.maximum(abs(step).max(axis=-1, keepdims=True) / LONGEST_STEP, 1)
        return angles + step, found.at[number].set(jnp.concatenate([angles, misses], axis=-1))

    found = jnp.zeros((POSES, *first.shape[:-1], first.shape[-1] + 2))
    return jax.lax.fori_loop(0, ITERATIONS * count.astype(int), iterate, (first, found))[1]
