"""The tests of arming, without the arming."""

import time
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from prism_bridge.hardware import HardwareDriver
from prism_core import process
from prism_core.equipment import Requirements
from prism_core.errors import InputError
from prism_core.observation import Observation
from prism_core.safety import commissioning
from prism_core.safety.supervisor import Supervisor

LISTENING = 1.0  # s in which other nodes are found


def rehearse_arming(requirements: Requirements, stated: dict[str, Any], hardware: str) -> tuple[list[str], Observation]:
    """Raises InputError with the reason for which arming would be refused.

    Returns what the bridge would warn of, and the arms and poses as it saw them.
    """
    settings, equipment = commissioning.settings_for(hardware, stated), requirements.equipment
    commissioning.refuse_unproven(settings)
    if hardware in commissioning.REAL and (refusal := commissioning.unstated(stated, requirements.required_keys)):
        raise InputError(refusal)
    process.keep_discovery_on_this_host()
    rclpy.init(args=[])
    try:
        node, executor = Node("prism_check"), SingleThreadedExecutor()
        executor.add_node(node)
        driver = HardwareDriver(node, settings, equipment, hardware)
        try:
            deadline = time.monotonic() + LISTENING
            while time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.05)
            if refusal := driver.prepare(Supervisor(settings, equipment.tools), only_checking=True):
                raise InputError(refusal)
        finally:
            driver.close()
    finally:
        rclpy.try_shutdown()
    assert driver.checked
    return commissioning.notes(hardware, stated, requirements.required_keys), driver.checked
