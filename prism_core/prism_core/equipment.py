"""What the bridge, which knows no tasks, must know of one: its tools, and the shapes of its objects."""

import numpy as np
from pydantic import BaseModel

from prism_core.robot.tools import Tools
from prism_core.settings.shapes import Shape
from prism_core.solids import Solids

RESTING = 0.015  # m; an object that nothing holds and that seems higher than this has a wrong pose


class Equipment(BaseModel):
    """`objects` holds each one's shapes by its name, in its own frame."""

    tools: Tools
    objects: dict[str, tuple[Shape, ...]]

    def reach(self, name: str) -> float:
        """How far from its frame an object can touch a tool, m."""
        pose, half, radius = Solids.of(self.objects[name])
        return float((np.linalg.norm(pose.position, axis=1) + np.linalg.norm(half, axis=1) + radius).max())


class Requirements(BaseModel):
    """A task's equipment, and the settings that it needs stated for real arms.

    Attributes:
        required_keys: Whole dotted keys, from `task.` on, whose defaults describe the benchmark's objects.
    """

    equipment: Equipment
    required_keys: tuple[str, ...]
