"""The capsules that stand for a rigid tool of a user's own. They leave its hollows open."""

from collections.abc import Iterator, Sequence

import numpy as np

from prism_core.compound import Compound
from prism_core.pose import Floats, Pose
from prism_core.robot.model import Capsule
from prism_core.settings.shapes import Geom

HALF_PITCH = 0.0125  # m between the capsules of a thin plate, which then stick out about 1 cm
SPECK = 1e-4  # m; a capsule has some length
MOST_CAPSULES, LONGEST = 40, 1.0  # and m from the flange


def capsules_around(parts: Sequence[Geom]) -> tuple[Capsule, ...]:
    """They contain the parts. Raises ValueError for a tool that is too large or too intricate."""
    capsules = tuple(each for part in parts for each in _around(part))
    if (reach := max(np.linalg.norm([each.start, each.end], axis=1).max() for each in capsules)) > LONGEST:
        raise ValueError(f"it reaches {reach:.2f} m from the flange, and {LONGEST:g} m is the most")
    if len(capsules) > MOST_CAPSULES:
        raise ValueError(f"it takes {len(capsules)} capsules, and {MOST_CAPSULES} is the most: give it simpler shapes")
    return capsules


def _around(part: Geom) -> Iterator[Capsule]:
    if part.radius and part.radius <= (part.length or np.inf):
        yield _capsule(part.pose, np.array([0, 0, (part.length or SPECK) / 2]), np.zeros(3), part.radius)
        return
    boxes = Compound([part]).solids
    for row, (half, rounding) in enumerate(zip(boxes.half, boxes.radius, strict=True)):
        thin, wide, long = np.argsort(half, kind="stable")
        count = max(1, int(np.ceil(half[wide] / max(half[thin], HALF_PITCH))))
        step, axes = half[wide] / count, np.eye(3)
        radius = float(np.linalg.norm([half[thin], step, step]) + rounding)
        along = max(half[long] - step, SPECK) * axes[long]
        for offset in (2 * np.arange(count) + 1) * step - half[wide]:
            yield _capsule(boxes.pose.rows(row), along, offset * axes[wide], radius)


def _capsule(frame: Pose, half: Floats, middle: Floats, radius: float) -> Capsule:
    start, end = frame.apply(np.array([middle - half, middle + half])).round(6).tolist()
    return Capsule(tuple(start), tuple(end), radius)
