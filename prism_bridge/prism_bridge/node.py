"""The bridge node for real or emulated arms. python -m prism_bridge.node"""

from rclpy.node import Node

from prism_bridge.announce import announce
from prism_bridge.hardware import HARDWARE, HardwareDriver
from prism_bridge.requirements import requirements_for
from prism_bridge.server import Bridge, serve
from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.safety import commissioning
from prism_core.settings.schema import unknown


def build(node: Node) -> Bridge:
    """From the node's parameters. Raises InputError for settings that these arms cannot run."""
    hardware, (task, stated) = ros_names.parameter(node, "hardware", ""), ros_names.task_and_stated(node)
    if hardware not in HARDWARE:
        raise InputError(unknown("hardware", hardware, HARDWARE))
    settings = commissioning.settings_for(hardware, stated)
    commissioning.refuse_unproven(settings)
    if node.get_parameter("use_sim_time").value:
        raise InputError("use_sim_time is set, but these arms run on the real clock")
    pace = ros_names.real_time_factor(node)
    if pace != 1 and hardware != "emulated":
        raise InputError("real_time_factor is set, but these arms run on the real clock")
    requirements = requirements_for(task, settings)
    refusal = commissioning.unstated(stated, requirements.required_keys)
    driver = HardwareDriver(node, settings, requirements.equipment, hardware, pace)
    bridge = Bridge(node, settings, requirements.equipment.tools, driver, refusal=None if driver.simulated else refusal)
    announce(node, hardware)
    for note in commissioning.notes(hardware, stated, requirements.required_keys):
        node.get_logger().warning(note)
    node.get_logger().info(f"driving by `{hardware}`; nothing moves before {ros_names.ARM}")
    return bridge


def main() -> None:
    """Run the node until it is told to end."""
    serve("prism_bridge", build)


if __name__ == "__main__":
    main()
