"""`prism calibrate`: each base from hand-guided poses, as settings."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from prism_bridge.guided_poses import watching
from prism_bridge.hardware import HARDWARE
from prism_core.base_fit import fit_base
from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.schema import unknown


def calibrate(
    settings: Settings, hardware: str, topics: Sequence[str], poses: int, say: Callable[..., None]
) -> dict[str, Any]:
    """For each side: the `base` as settings give it, and how well it fits. `topics`: one marker's, or one an arm."""
    if hardware not in HARDWARE:
        raise InputError(unknown("hardware", hardware, HARDWARE))
    sides, found = settings.cell.sides, {}
    if len(topics) not in (1, len(sides)):
        raise InputError(f"--marker: expected one topic, or one for each arm, received {len(topics)}")
    with watching(settings, hardware) as watcher:
        for arm, (side, topic) in enumerate(zip(sides, cycle(topics))):
            rests = []
            with closing(watcher.rests(arm, topic, partial(say, f"{side} arm:"))) as each_rest:
                for rest in islice(each_rest, poses):
                    rests.append(rest)
                    say(f"{side} arm:", f"pose {len(rests)} of {poses} taken")
            try:
                fit = fit_base(settings.cell.arms[arm].actual, *map(np.array, zip(*rests, strict=True)))
            except InputError as error:
                raise InputError(f"the {side} arm: {error}") from None
            # With fewer decimals, an angle could by chance read as a part of π, which the settings refuse.
            roll, pitch, yaw = Rotation.from_matrix(fit.base.rotation).as_euler("xyz", degrees=True).round(6).tolist()
            before = settings.cell.arms[arm].base.pose
            found[side] = {
                "base": {
                    "xyz": fit.base.position.round(5).tolist(),
                    "yaw_deg": yaw,
                    "roll_deg": roll,
                    "pitch_deg": pitch,
                },
                "residual_mm": round(1e3 * float(np.sqrt(np.mean(fit.residuals**2))), 2),
                "uncertainty_mm": round(1e3 * fit.uncertainty, 2),
                "moved_mm": round(1e3 * fit.base.distance(before), 1),
                "turned_deg": round(float(np.degrees(fit.base.angle(before))), 2),
            }
    return found


def as_settings(found: dict[str, Any]) -> dict[str, Any]:
    """What `calibrate` found, as a settings file's content."""
    return {"cell": {side: {"base": each["base"]} for side, each in found.items()}}


def check_result(settings: Settings, found: dict[str, Any]) -> None:
    """Raises InputError if the bases, as found, cannot be right: the tracker's frame is then most likely misplaced."""
    try:
        settings.overlaid(as_settings(found))
    except InputError as error:
        raise InputError(f"the bases were saved, but check `frames`, since with them {error}") from None


def describe(found: dict[str, Any]) -> str:
    """What `calibrate` found, a line an arm."""
    line = (
        "{side}: moved by {moved_mm} mm and {turned_deg}°; residual {residual_mm} mm, uncertainty {uncertainty_mm} mm"
    )
    return "\n".join(line.format(side=side, **each) for side, each in found.items())
