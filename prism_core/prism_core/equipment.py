"""What the bridge, which knows no tasks, must know of one: its tools, and the shapes of its objects."""

from functools import cached_property

import numpy as np
from pydantic import BaseModel

from prism_core.compound import Compound
from prism_core.robot.tools import Tools
from prism_core.settings.shapes import Geom

RESTING = 0.015  # m; an object that nothing holds and that seems higher than this has a wrong pose


class Equipment(BaseModel):
    """`objects` holds each one's parts by its name, in its own frame. The `mounted` ones are fixed, or on a joint."""

    tools: Tools
    objects: dict[str, tuple[Geom, ...]]
    mounted: tuple[str, ...] = ()

    @cached_property
    def shapes(self) -> dict[str, Compound]:
        """Of the `objects`."""
        return {name: Compound(parts) for name, parts in self.objects.items()}

    def reach(self, name: str) -> float:
        """How far from its frame an object can touch a tool, m."""
        centres, radii = self.shapes[name].corners
        return float((np.linalg.norm(centres, axis=1) + radii).max())


class Requirements(BaseModel):
    """A task's equipment, and the settings that it needs stated for real arms.

    Attributes:
        required_keys: Whole dotted keys, from `task.` on, whose defaults describe the benchmark's objects.
    """

    equipment: Equipment
    required_keys: tuple[str, ...]
