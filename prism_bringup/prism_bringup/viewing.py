"""What it takes to see a cell, live or from a bag."""

from pathlib import Path

from prism_core import ros_names
from prism_core.errors import InputError

RVIZ_LAYOUT = Path(__file__).with_name("prism.rviz")
SHOWN = (ros_names.TF, ros_names.TF_STATIC, ros_names.DESCRIPTION, ros_names.MARKERS)


def player(bag: str) -> list[str]:
    """The command that plays only what is shown, and no joint state or pose."""
    if not (folder := Path(bag).expanduser().absolute()).exists():
        raise InputError(f"bag: cannot read {folder}: No such file or directory")
    return ["ros2", "bag", "play", str(folder), "--topics", *SHOWN]
