"""The panel of the live view: what the planner is doing, each term's cost over time, and a slider for each weight."""

import html
from collections import deque
from collections.abc import Sequence

import numpy as np
import viser
from matplotlib import colormaps, colors

from prism_core.settings.steps import Step
from prism_planner import Planner
from prism_planner.tasks.jobs import terms_by_phase

HISTORY = 300  # cycles
LEAST_COST = 1e-4


def cost_plot(gui: viser.GuiApi, names: Sequence[str]) -> viser.GuiUplotHandle:
    """Its `data` are the times, and then for each of these terms its `logarithms`."""
    shades = [colors.to_hex(colormaps["tab20"](number % 20)) for number in range(len(names))]
    return gui.add_uplot(
        tuple(np.zeros((1 + len(shades), 1))),
        ({"label": "s"}, *({"label": name, "stroke": shade} for name, shade in zip(names, shades, strict=True))),
        title="Cost by term, log₁₀",
        scales={"x": {"time": False}},
        legend={"live": False},
        aspect=1.6,
    )


def logarithms(costs: dict[str, float], names: Sequence[str]) -> list[float]:
    """Of the `costs` of these terms."""
    return [np.log10(max(costs.get(name, 0), LEAST_COST)) for name in names]


def paragraph(name: str, text: str) -> str:
    """As HTML with that id."""
    return f'<p id="{name}" style="margin: 0.3em 0.75em 0.7em; white-space: pre-line">{html.escape(text)}</p>'


class Panel:
    """Its values change on the server's threads, and are read between cycles.

    Attributes:
        clicked: The names of the buttons that have been pressed, for the caller to take.
        planner: The one that it shows.
    """

    def __init__(self, gui: viser.GuiApi, planner: Planner) -> None:
        self.planner, self._status, self.clicked = planner, gui.add_html(""), set[str]()
        self.paused = gui.add_checkbox("Pause", False)
        buttons = gui.add_button_group("Episode", ("Restart", "Finish"))
        buttons.on_click(lambda _: self.clicked.add(buttons.value))

        self.save = gui.add_button("Save scene and weights")
        self._steps = gui.add_html("")

        phases = terms_by_phase({planner.first_job: planner.jobs[planner.first_job]})
        self._names = list(dict.fromkeys(name for terms in phases.values() for name in terms))
        self._history: deque[list[float]] = deque(maxlen=HISTORY)
        self._plot = cost_plot(gui, self._names)
        self._sliders = {}
        for phase, terms in phases.items():
            with gui.add_folder(f"Weights: {phase}", expand_by_default=phase == list(phases)[-1]):
                for name, term in terms.items():
                    weight = float((planner.settings.weights.get(phase) or {}).get(name, term.default))
                    most = max(term.range[1], weight) or 1.0
                    step = 10 ** float(np.floor(np.log10(most)) - 3)
                    self._sliders[phase, name] = gui.add_slider(name, 0.0, most, step, weight, marks=()), weight

    def weights(self) -> dict[str, dict[str, float] | None]:
        """The settings', under the sliders that have been moved."""
        weights = {phase: dict(terms or {}) for phase, terms in self.planner.settings.weights.items()}
        for (phase, name), (slider, first) in self._sliders.items():
            if slider.value != first and 0 <= slider.value <= slider.max:
                weights.setdefault(phase, {})[name] = float(slider.value)
        return dict(weights)

    def say(self, text: str) -> None:
        """Replace the line of status, and mark the step that is running."""
        steps, current = self.planner.settings.steps or (), self.planner.status.step
        lines = (
            f"{'▶' if number == current else '·'} {number}. {step.kind} {_subject(step)}"
            for number, step in enumerate(steps, 1)
        )
        self._steps.content = paragraph("steps", "\n".join(lines))
        self._status.content = paragraph("status", text)

    def note_costs(self, time: float) -> None:
        """Add the last cycle's costs at `time`, s. An earlier time begins the plot anew."""
        if self._history and time < self._history[-1][0]:
            self._history.clear()
        self._history.append([time, *logarithms(self.planner.status.costs, self._names)])

    def plot(self) -> None:
        """Send the costs to the browser."""
        self._plot.data = tuple(np.array(self._history).T)


def _subject(step: Step) -> str:
    return step.actuate.joint if step.actuate else getattr(step.given, "object", "")
