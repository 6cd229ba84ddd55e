"""What the bridge, which knows no tasks, must know of one: its tools, and how to tell that the payload is at rest."""

import numpy as np
from pydantic import BaseModel

from prism_core.robot.tools import Tools
from prism_core.settings.shapes import Shape
from prism_core.solids import Solids

RESTING = 0.015  # m; a payload that nothing holds and that seems higher than this has a wrong pose


class Equipment(BaseModel):
    """`payload` holds its shapes, in its own frame."""

    tools: Tools
    payload: tuple[Shape, ...]

    @property
    def reach(self) -> float:
        """How far from its frame the payload can touch a tool, m."""
        pose, half, radius = Solids.of(self.payload)
        return float((np.linalg.norm(pose.position, axis=1) + np.linalg.norm(half, axis=1) + radius).max())


class Outfit(BaseModel):
    """`payload_keys` are those of `task.payload` whose defaults describe the benchmark's payload."""

    equipment: Equipment
    payload_keys: tuple[str, ...]
