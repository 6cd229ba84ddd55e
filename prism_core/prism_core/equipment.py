"""What the bridge, which knows no tasks, must know of each: the tool, and how to tell that the payload is at rest."""

from typing import NamedTuple

import numpy as np

from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.schema import unknown
from prism_core.settings import Settings
from prism_core.tools import HAND_E, PALM, Tool


class Equipment(NamedTuple):
    """The payload is within a box of half extents `half` about its frame, grown by `radius`, and stands on it."""

    tool: Tool
    half: Floats
    radius: float = 0.0

    def height(self, payload: Pose) -> float:
        """The gap between the table and the payload, m."""
        return float(payload.position[2] - abs(payload.rotation[2]) @ self.half - self.radius)

    @property
    def reach(self) -> float:
        """How far from its frame the payload can touch a tool, m."""
        return float(np.linalg.norm(self.half)) + self.radius


def equipment_for(task: str, settings: Settings) -> Equipment:
    name = settings.task.get("scene", "ball") if task in ("home", "put_down") else task
    given = settings.task.get("payload") or {}
    try:
        known = {
            "ball": Equipment(PALM, np.zeros(3), float(given.get("radius") or 0.11)),
            "box": Equipment(PALM, np.array(given.get("size") or (0.16, 0.20, 0.12), float).reshape(3) / 2),
            "tray": Equipment(HAND_E, np.array([0.162, 0.11, 0.005])),
            "handover": Equipment(HAND_E, np.full(3, 0.015)),
        }
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"task.payload: expected a radius or three sizes in metres, received {given!r:.80}") from None
    if not isinstance(name, str) or name not in known:
        raise InputError(unknown("task", name, known))
    return known[name]
