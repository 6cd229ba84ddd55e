"""What arming asks of each object: that it rests on something, or is held."""

from collections.abc import Mapping

import numpy as np

from prism_core.equipment import RESTING, Equipment
from prism_core.observation import ArmState
from prism_core.pose import Pose
from prism_core.robot.tools import GripperStatus
from prism_core.settings.cell import Cell
from prism_core.solids import Solids

WITHIN_TOUCH = 0.04  # m; a tip that seems this near an object may touch it


class Objects:
    """The task's objects as they were seen, with the arms at the joint angles `position` (joints,).

    Attributes:
        touching: (arms,) whether each tool may touch any of them.
        lifted: Whether one is in the air, at a tool.
    """

    def __init__(self, cell: Cell, equipment: Equipment, poses: Mapping[str, Pose], position: np.ndarray) -> None:
        self._grip, fixtures = equipment.tools.grip, Solids.of(cell.fixtures)
        tips = cell.robot.flanges(position).apply(equipment.tools.tips.position)
        shapes = {name: Solids.of(equipment.objects[name]) for name in poses}
        placed = {name: shapes[name].carried_by(pose) for name, pose in poses.items()}
        self._touched = {name: solids.distance(tips) < WITHIN_TOUCH for name, solids in placed.items()}
        heights = {name: fixtures.height_of(shapes[name], pose) for name, pose in poses.items()}
        self._unsupported = {
            name: height
            for name, height in heights.items()
            if height < -RESTING or (height > RESTING and not _on_another(name, placed, heights))
        }
        self.touching = np.any([np.zeros(len(tips), bool), *self._touched.values()], axis=0)
        self.lifted = any(height > 0 and self._touched[name].any() for name, height in self._unsupported.items())

    def held(self, arms: ArmState, pressing: bool) -> list[str]:
        """Those in a closed gripper, or between palms that are `pressing`."""
        if not self._grip:
            return [name for name in self._touched if pressing and self._between_tools(name)]
        closed = [arms.grippers[arm].status == GripperStatus.HOLDING for arm in range(len(self.touching))]
        return [name for name, touched in self._touched.items() if (touched & closed).any()]

    def refusal(self, held: list[str]) -> str | None:
        """Names an object that neither rests nor is among those `held`."""
        for name, height in self._unsupported.items():
            if name in held:
                continue
            if height > 0 and not self._grip and self._between_tools(name):
                return f"`{name}` is between the tools, but the wrists read no force, as if zeroed: take it out by hand"
            return (
                f"the pose of `{name}` puts it {height:.3f} m above the table, and nothing holds it: check the frames"
            )
        return None

    def _between_tools(self, name: str) -> bool:
        return bool(self._touched[name].sum() > 1)


def _on_another(name: str, placed: Mapping[str, Solids], heights: Mapping[str, float]) -> bool:
    """Whether it is within RESTING of an object that reaches lower. That one must itself rest, or be held."""
    lower = [solids for other, solids in placed.items() if heights[other] < heights[name]]
    if not lower:
        return False
    # Its surface lies within these spheres, so a gap is never overstated.
    centres, radii = placed[name].covering_spheres(RESTING)
    return any((solids.distance(centres) - radii).min() < RESTING for solids in lower)
