"""The depth cameras whose clouds show obstacles, and the one that simulation can render."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from prism_core.pose import Pose
from prism_core.settings.quantities import Degrees, Number, Vector, metres, within
from prism_core.settings.schema import Section, Topic


class Cloud(Section):
    """A `topic` of PointCloud2. What it shows within `margin` metres of an arm or a known object is taken for that."""

    topic: Topic
    max_age_s: Annotated[Number, within(0.05, 10, "seconds")] = 0.5
    margin: Annotated[Number, metres(0.01, 0.15)] = 0.03

    @model_validator(mode="before")
    @classmethod
    def _topic_alone(cls, given: Any) -> Any:
        return {"topic": given} if isinstance(given, str) else given


class Camera(Section):
    """In simulation, it stands at `xyz`, and sends the first of `clouds`.

    Attributes:
        noise: The standard deviation of a depth of 1 m, in metres. It grows with the depth's square.
        hides_obstacles: Whether the planner is told nothing of the obstacles but what this shows.
    """

    xyz: Vector = (0.25, -0.7, 1.3)
    look_at: Vector = (0, 0, 0.15)
    fov_deg: Annotated[Degrees, within(20, 120, "degrees")] = 58.0
    noise: Annotated[Number, metres(0, 0.02)] = 0.002
    hides_obstacles: bool = False

    @model_validator(mode="after")
    def _looks_somewhere(self) -> Self:
        if np.linalg.norm(np.subtract(self.look_at, self.xyz)) < 0.05:
            raise ValueError("`look_at` is where it stands")
        return self

    @property
    def pose(self) -> Pose:
        """Its optical frame: z ahead, x to the right and level, and y down."""
        ahead = np.subtract(self.look_at, self.xyz) / np.linalg.norm(np.subtract(self.look_at, self.xyz))
        right = np.cross(ahead, (0, 0, 1) if abs(ahead[2]) < 0.999 else (0, 1, 0))
        right /= np.linalg.norm(right)
        return Pose(np.array(self.xyz, float), np.column_stack([right, np.cross(ahead, right), ahead]))
