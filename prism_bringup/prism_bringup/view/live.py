"""`prism run --view`: an episode in real time in the browser, with goal, obstacles and weights in the user's hands."""

import time
from typing import Any, Self

import numpy as np

from prism_bringup.view.framing import Framing
from prism_bringup.view.panel import Panel
from prism_bringup.view.picture import Picture
from prism_bringup.view.server import LocalServer
from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.settings import Settings
from prism_core.spline import PERIOD
from prism_planner.tasks.registry import load_task
from prism_planner.world.episode import Episode

PATIENCE = 30.0  # s for a browser to come, before the episode runs unseen
RELOAD = 3.0  # s for which a browser may be gone
DRAG_SPEED = 0.15  # m/s at which an obstacle follows its handle: one that jumped would be taken for a bad pose


def with_movable_obstacles(task: str, settings: Settings) -> Settings:
    """The seed's obstacles, each with a velocity, if only of zero, so that it can move and is tracked."""
    obstacles = load_task(task, settings).layout(settings.seed).obstacles
    return settings.overlaid(
        {"obstacles": [each.model_dump() | {"velocity": each.velocity or (0, 0, 0)} for each in obstacles]}
    )


class LiveView:
    """Use it in a `with`, and call it after each cycle."""

    def __init__(self, episode: Episode, port: int) -> None:
        self._server = server = LocalServer(port)
        server.frame(framing := Framing.of(episode.planner.task.scene.robot, episode.trial.goal))
        self._picture = Picture(server.scene, episode, framing.scale)
        self._panel = Panel(server.gui, episode.planner)
        self._goal, self._refusal, self._due, self._cycles = episode.trial.goal, "", 0.0, 0
        self._refused: Pose | None = None
        self._picture.show(episode)
        server.announce()

    def __enter__(self) -> Self:
        deadline = time.monotonic() + PATIENCE
        while not self._server.get_clients() and time.monotonic() < deadline:
            time.sleep(0.1)
        return self

    def __exit__(self, *_: Any) -> None:
        self._server.stop()

    def __call__(self, episode: Episode) -> None:
        """Show the cycle, wait for real time, and take what the user has changed."""
        status, panel = episode.planner.status, self._panel
        self._cycles += 1
        panel.note_costs(episode.time)
        with self._server.atomic():
            self._picture.show(episode)
            panel.say(f"{episode.time:.1f} s: {status.phase}, {status.distance_to_go:.2f} m to go. {self._refusal}")
            if self._cycles % 4 == 0:
                panel.plot()
        period = PERIOD * episode.supervisor.plan.latency_periods
        self._due = max(self._due + period, time.monotonic())
        time.sleep(max(0, self._due - time.monotonic()))
        while panel.paused.value and self._server.get_clients() and not panel.clicked:
            time.sleep(PERIOD)
        if panel.clicked:
            episode.trial.fail("interrupted: in the view")
        episode.planner.set_weights(panel.weights())
        self._take_goal(episode)
        for name, handle in self._picture.obstacles.items():
            way = np.nan_to_num(np.clip(handle.position - episode.trial.plant.origins[name], -10, 10))
            episode.trial.plant.origins[name] += way * min(
                1, DRAG_SPEED * period / max(float(np.linalg.norm(way)), 1e-9)
            )

    def play_on(self, episode: Episode) -> None:
        """After the verdict, while a browser stays: a goal that is dragged is gone to, and Restart begins anew."""
        planner, clicked, seen = episode.planner, self._panel.clicked, time.monotonic()
        while "Finish" not in clicked and time.monotonic() - seen < RELOAD:
            verdict = episode.trial.verdict
            outcome = verdict and (verdict.failure or f"success in {verdict.seconds:.1f} s")
            self._panel.say(f"{outcome or 'stopped'}. {self._refusal or 'Drag the goal, or restart.'}")
            time.sleep(PERIOD)
            if restart := "Restart" in clicked:
                clicked.discard("Restart")
                episode = Episode(planner, episode.seed, self)
                self._picture.place_handles(episode)
                self._goal, self._refused, self._refusal = episode.trial.goal, None, ""
            if restart or (self._take_goal(episode) and not episode.supervisor.fault):
                episode.on_cycle = self
                try:
                    episode.perform(planner.first_job)
                except InputError as error:
                    self._refusal = str(error)
                seen = time.monotonic()
            seen = time.monotonic() if self._server.get_clients() else seen

    def _take_goal(self, episode: Episode) -> bool:
        """Whether the user has moved it, to somewhere that can be reached."""
        trial, planner = episode.trial, episode.planner
        if trial.goal is not self._goal:  # rough conditions have moved it
            self._goal = trial.goal
            self._picture.place_goal(trial.goal)
        wanted = Pose(np.array(self._picture.goal.position, float), trial.goal.rotation)
        if not 1e-4 < wanted.distance(trial.goal) < np.inf or (self._refused and wanted.distance(self._refused) < 1e-4):
            return False
        self._refused = wanted  # unless it is taken: looking through it again in each cycle would be slow
        if planner.task.has_goal and planner.task.scene.height(planner.layout.goal) < 0.005:
            wanted = wanted.shifted((0, 0, -planner.task.scene.height(wanted)))  # it belongs on the table
        try:
            planner.check_goal(wanted)
        except InputError as error:
            self._refusal = f"Not taken: {error}."
            return False
        moved, self._refusal = wanted.distance(trial.goal) > 1e-4, ""
        trial.goal, self._goal, self._refused = wanted, wanted, None
        return moved
