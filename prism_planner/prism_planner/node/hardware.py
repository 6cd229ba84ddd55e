"""Which kind of arms the planner node drives. It learns that from the bridge, however the two were started."""

from prism_msgs.msg import BridgeState
from rclpy.node import Node
from std_msgs.msg import String

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.safety import commissioning
from prism_core.settings import Settings
from prism_planner.node.outputs import latched
from prism_planner.tasks.requirements import requirements_of
from prism_planner.tasks.task_base import TaskBase


class Hardware:
    """The parameter `hardware` is only a first guess, which saves making the planner twice.

    Attributes:
        task: The name that the node was started with.
        kind, settings: One of `commissioning.HARDWARE`, and the user's settings as they apply there.
    """

    def __init__(self, node: Node) -> None:
        self.task, self._stated = ros_names.task_and_stated(node)
        self.kind: str = ros_names.parameter(node, "hardware", "sim")
        self.settings: Settings = commissioning.settings_for(self.kind, self._stated)
        self._announced: str | None = None
        node.create_subscription(String, ros_names.HARDWARE, self._on_hardware, latched())

    def follow(self, state: BridgeState, from_a_bag: bool) -> str | None:
        """Take the hardware of the bridge that sent this state. Returns what must come first, or None."""
        hardware = self._announced
        if from_a_bag:
            hardware = hardware or self.kind  # older bags do not say
        elif not state.simulated:
            hardware = hardware if hardware in commissioning.REAL else commissioning.REAL[0]  # they ask the same
        elif hardware is None or hardware in commissioning.REAL:  # the word of a bridge that has gone
            return f"nothing has come on {ros_names.HARDWARE}"
        if hardware != self.kind:
            self.kind, self.settings = hardware, commissioning.settings_for(hardware, self._stated)
        return None

    def check(self, task: TaskBase) -> None:
        """Raises InputError as the bridge would. On another host, this node may have been given other settings."""
        if self.kind != "sim":
            commissioning.refuse_unproven(self.settings)
        if self.kind in commissioning.REAL and (
            refusal := commissioning.unstated(self._stated, requirements_of(task).required_keys)
        ):
            raise InputError(f"on the planner's side, {refusal}")

    def _on_hardware(self, message: String) -> None:
        if message.data in commissioning.HARDWARE:
            self._announced = message.data
