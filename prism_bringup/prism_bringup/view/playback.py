"""`prism replay --view`: a bag's cycles in the browser, as they are planned again."""

import time
from typing import Any, NamedTuple

import mujoco
import numpy as np
import viser

from prism_bringup.view.drawing import Drawing, Intent
from prism_bringup.view.framing import Framing
from prism_bringup.view.panel import cost_plot, logarithms, paragraph
from prism_bringup.view.server import LocalServer
from prism_core.plan import Plan
from prism_core.pose import Floats, Pose
from prism_core.spline import PERIOD
from prism_planner import Planner
from prism_planner.journal import observation_of
from prism_planner.scene.spec import arm_addresses, place_fingers
from prism_planner.status import Status
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.model import plant_model

WINDOW = 150  # cycles to either side, in the plot


class _Frame(NamedTuple):
    time: float
    positions: Floats
    wxyzs: Floats
    intent: Intent
    status: Status
    same: bool


class Playback:
    """Give it each cycle, and then `show` them."""

    def __init__(self) -> None:
        self._frames = list[_Frame]()
        self._planner: Planner | None = None

    def add(self, planner: Planner, cycle: Any, plan: Plan | None, same: bool) -> None:
        """A prism_msgs/PlannerCycle that has just been planned again, and whether its `plan` is as recorded."""
        if not (plan and len(cycle.position)):
            return
        scene, seen = planner.task.scene, observation_of(cycle, planner)
        if self._planner is None:
            physics = draw_physics(scene, False, np.random.default_rng(0))
            self._planner, self._model = planner, plant_model(scene, planner.known.obstacles, physics)
            self._data, self._goal = mujoco.MjData(self._model), seen.goal or planner.known.goal
        model, data = self._model, self._data
        data.qpos[arm_addresses(model, scene.robot)[0]] = seen.arms.position
        for side, tool, gripper in zip(scene.robot.sides, scene.tools.each, seen.arms.grippers, strict=False):
            if tool.has_fingers:
                place_fingers(model, data.qpos, side, tool, gripper.opening)
        mujoco.mj_kinematics(model, data)
        positions, wxyzs = data.xpos.copy(), data.xquat.copy()
        poses = {f"obstacle/{n}": at.pose for n, at in seen.objects.items() if n not in scene.objects}
        for name, pose in planner.believed.items():
            poses |= {name: pose} | {n: pose @ frame for n, (frame, _) in scene.objects[name].welded.items()}
        hidden = Pose.at((0, 0, -100))  # nothing tracks a rider
        poses |= {each.name: hidden for each in map(model.body, range(model.nbody)) if each.name.startswith("rider")}
        for name, pose in poses.items():
            positions[model.body(name).id], wxyzs[model.body(name).id] = pose.position, pose.wxyz
        intent = Intent.of(planner, plan, seen.occupancy and seen.occupancy.boxes)
        self._frames.append(_Frame(seen.time, positions, wxyzs, intent, planner.status, same))

    def show(self, port: int) -> None:
        """Until Finish is pressed. It plays at first, and waits wherever the slider is put."""
        if self._planner is None:
            return
        frames, server, finished = self._frames, LocalServer(port), list[bool]()
        # The pauses between jobs are left out.
        times = np.r_[0, np.diff([each.time for each in frames]).clip(PERIOD, 10 * PERIOD).cumsum()].round(2)
        server.frame(framing := Framing.of(self._planner.task.scene.robot, self._goal))
        drawing, gui, status = Drawing(server.scene, self._model, framing.scale), server.gui, server.gui.add_html("")
        playing, slider = (
            gui.add_checkbox("Play", True),
            gui.add_slider("Time, s", 0.0, times[-1], PERIOD, 0.0, marks=()),
        )

        put = list[float]()  # where the user has moved it, which playing on may overwrite before we hear of it

        @slider.on_update
        async def _(event: viser.GuiEvent[Any]) -> None:
            if event.client:
                put.append(slider.value)

        gui.add_button("Finish").on_click(lambda _: finished.append(True))
        names = list(dict.fromkeys(name for each in frames for name in each.status.costs))
        history = np.array(
            [[at, *logarithms(each.status.costs, names)] for at, each in zip(times, frames, strict=True)]
        )
        plot, costs, shown = cost_plot(gui, names), gui.add_html(""), None
        server.announce()
        try:
            while not finished:
                while put:
                    playing.value, slider.value = False, put.pop(0)
                if playing.value and server.get_clients():
                    slider.value = round(slider.value + PERIOD, 2) if slider.value < times[-1] else 0.0
                if (row := int(abs(times - slider.value).argmin())) != shown:
                    shown, frame = row, frames[row]
                    with server.atomic():
                        drawing.show(frame.positions, frame.wxyzs, frame.intent)
                        status.content = paragraph("status", f"{times[row]:.2f} s: {_in_words(frame)}")
                        each = "\n".join(f"{name}: {cost:.3g}" for name, cost in frame.status.costs.items())
                        costs.content, plot.data = (
                            paragraph("costs", each),
                            tuple(history[max(0, row - WINDOW) : row + WINDOW].T),
                        )
                time.sleep(PERIOD)
            status.content = paragraph("status", "The replay has ended. You may close this page.")
        finally:
            server.flush()
            server.stop()


def _in_words(frame: _Frame) -> str:
    status = frame.status
    doing = f"step {status.step}, " * bool(status.step) + f"{status.phase}, {status.distance_to_go:.2f} m to go. "
    return (
        doing
        + f"{status.fault}. " * bool(status.fault)
        + f"The plan {'is as' if frame.same else 'differs from that'} recorded."
    )
