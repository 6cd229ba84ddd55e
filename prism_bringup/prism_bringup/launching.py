"""Which nodes prism.launch.py starts. It is plain data, so that tests can start the same ones."""

import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from prism_bridge.addresses import addresses
from prism_bringup.viewing import RVIZ_LAYOUT
from prism_core.errors import InputError
from prism_core.safety.commissioning import HARDWARE, refuse_unproven, settings_for
from prism_core.settings_file import naming_lines, read_stated, with_step_file
from prism_planner.tasks.jobs import ERRANDS
from prism_planner.tasks.registry import load_task

ARGUMENTS = {
    "hardware": ("sim", f"One of {', '.join(HARDWARE)}."),
    "task": ("ball", "ball, tray, handover, box, a step file or a Python file."),
    "config": ("", "Settings files, parted by colons. Later ones win."),
    "seed": ("", "Of the simulated episode. By default, that of the settings."),
    "real_time_factor": ("1.0", "Slows `sim` or `emulated` down, for a small machine."),
    "rviz": ("false", "Whether to start RViz."),
    "record": ("", "A folder for a rosbag2."),
}


class NodeSpec(NamedTuple):
    """With no `package`, `executable` is a path."""

    name: str
    package: str | None
    executable: str
    arguments: list[str]
    parameters: dict[str, Any]


def nodes(**given: str) -> list[NodeSpec]:
    """From the launch arguments. Raises InputError before anything has started."""
    hardware, name, config, seed, pace, rviz, record = (
        given.get(key, default) for key, (default, _) in ARGUMENTS.items()
    )
    if rviz.lower() not in ("true", "false"):
        raise InputError(f"rviz: expected true or false, received {rviz!r}")
    if not re.fullmatch(r"\d*\.?\d+", pace):
        raise InputError(f"real_time_factor: expected a number, received {pace!r}")
    files = [str(Path(each).expanduser().absolute()) for each in config.split(os.pathsep) if each]
    with naming_lines(all_files := with_step_file(name, files)):
        settings = settings_for(hardware, read_stated(all_files, [f"seed={seed}"] if seed else []))
    if hardware != "sim":
        refuse_unproven(settings)
    task = load_task(name, settings)
    task.layout(settings.seed)
    if hardware != "sim":
        addresses(settings, hardware, task.scene.tools)

    clock = {"use_sim_time": hardware == "sim"}
    ours = {
        "hardware": hardware,
        "task": name if name in ERRANDS else task.source,
        "config": os.pathsep.join(files),
        "seed": settings.seed,
        "real_time_factor": float(pace),
    } | clock

    def module(node: str, path: str, **more: str) -> NodeSpec:
        return NodeSpec(f"prism_{node}", None, sys.executable, ["-m", path], ours | more)

    return [
        *([module("recorder", "prism_bringup.recorder", record=record)] if record else []),
        *([module("emulator", "prism_bringup.emulator")] if hardware == "emulated" else []),
        module("sim", "prism_bringup.sim") if hardware == "sim" else module("bridge", "prism_bridge.node"),
        module("planner", "prism_planner.node"),
        module("frames", "prism_bringup.frames"),
        *([NodeSpec("rviz", "rviz2", "rviz2", ["-d", str(RVIZ_LAYOUT)], clock)] if rviz.lower() == "true" else []),
    ]
