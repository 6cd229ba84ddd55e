"""Each term's weight as a live ROS parameter, `weights.PHASE.TERM`."""

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from prism_core.errors import InputError
from prism_core.settings import Settings
from prism_core.settings.schema import merge, validate
from prism_planner.journal import Journal
from prism_planner.planner import Planner
from prism_planner.tasks.jobs import terms_by_phase

PREFIX = "weights."


class LiveWeights:
    """Declares the parameters, and tells the planner of each change through its journal."""

    def __init__(self, node: Node, planner: Planner, journal: Journal) -> None:
        self._journal, self._weights, declared = journal, planner.settings.weights, []
        for phase, terms in terms_by_phase(planner.jobs).items():
            for name, term in terms.items():
                hint = "worth trying from {:g} to {:g}".format(*term.range)
                weight = float((self._weights.get(phase) or {}).get(name, term.default))
                descriptor = ParameterDescriptor(description=hint, dynamic_typing=True)  # so that 20 serves for 20.0
                parameter = node.declare_parameter(f"{PREFIX}{phase}.{name}", weight, descriptor)
                declared += [parameter] * (parameter.value != weight)
        if not (result := self._on_set(declared)).successful:
            raise InputError(result.reason)
        node.add_on_set_parameters_callback(self._on_set)

    def hand_over(self, journal: Journal) -> None:
        """To another planner of the same task."""
        self._journal = journal
        journal.tell("set_weights", self._weights)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        weights = self._weights
        for parameter in parameters:
            if parameter.name.startswith(PREFIX):
                _, phase, term = parameter.name.split(".")
                weights = merge(weights, {phase: {term: parameter.value}})
        try:
            if weights is not self._weights:
                self._weights = validate(Settings, {"weights": weights}).weights
                self._journal.tell("set_weights", self._weights)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
