"""What arming asks of each object: that it rests on something, or is held."""

from collections.abc import Mapping

import numpy as np

from prism_core.compound import Compound, gap_below
from prism_core.equipment import RESTING, Equipment
from prism_core.observation import ArmState
from prism_core.pose import Pose
from prism_core.robot.tools import GripperStatus
from prism_core.settings import Settings
from prism_core.settings.shapes import Spot

WITHIN_TOUCH = 0.04  # m; a tip that seems this near an object may touch it


class Objects:
    """The task's objects as they were seen, with the arms at the joint angles `position` (joints,).

    Attributes:
        touching: (arms,) whether each tool may touch any of them.
        lifted: Whether one is in the air, at a tool.
    """

    def __init__(
        self, settings: Settings, equipment: Equipment, poses: Mapping[str, Pose], position: np.ndarray
    ) -> None:
        self._grip, cell, shapes = equipment.tools.grip, settings.cell, equipment.shapes
        tips = cell.robot.flanges(position).apply(equipment.tools.tips.position)
        placed = {name: shapes[name].solids.carried_by(pose) for name, pose in poses.items()}
        self._touched = {name: solids.distance(tips) < WITHIN_TOUCH for name, solids in placed.items()}
        stated = {name: settings.pose_source(name).start for name in equipment.mounted if name not in poses}
        standing = [(each.name, each.compound, each.pose, True) for each in cell.fixtures]
        standing += [(name, shapes[name], _stated(shapes[name], at), False) for name, at in stated.items() if at]
        heights = {
            name: gap_below(
                shapes[name], pose, [*standing, *((n, shapes[n], poses[n], False) for n in poses.keys() - {name})]
            )[0]
            for name, pose in poses.items()
            if name not in equipment.mounted
        }
        self._unsupported = {name: height for name, height in heights.items() if abs(height) > RESTING}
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
                f"the pose of `{name}` puts it {height:.3f} m above what is under it, and nothing holds it: "
                "check the frames"
            )
        return None

    def _between_tools(self, name: str) -> bool:
        return bool(self._touched[name].sum() > 1)


def _stated(shape: Compound, start: Spot) -> Pose:
    """Of a fixed object that nothing tracks. With no height given, it is taken to stand on the table."""
    pose = Pose(np.array([*start.xyz, 0][:3], float), start.rotation)
    return pose if len(start.xyz) == 3 else pose.shifted((0, 0, -shape.lowest(pose)))
