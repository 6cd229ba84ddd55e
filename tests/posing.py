import numpy as np

from prism_core.robot.inverse import inverse


def angles_for(scene, tips, reference):
    """The joint angles near `reference` that put the tools' tips at these poses, one an arm."""
    flanges, robot = tips @ scene.tools.tips.inverse(), scene.robot
    solved = [inverse(arm, flanges.pick(n), reference[robot.slices[n]]) for n, arm in enumerate(robot.arms)]
    assert all(reached for _, reached in solved)
    return np.concatenate([angles for angles, _ in solved])
