"""`prism run --view`: an episode in real time in the browser, with goal, obstacles and weights in the user's hands."""

import time
from typing import Any, Self, TypeVar

import numpy as np
import viser

from prism_bringup.view import editing
from prism_bringup.view.framing import Framing
from prism_bringup.view.panel import Panel
from prism_bringup.view.picture import Picture
from prism_bringup.view.server import LocalServer
from prism_core.errors import InputError
from prism_core.pose import Floats, Pose
from prism_core.settings import Settings
from prism_core.spline import PERIOD
from prism_planner.tasks.registry import load_task
from prism_planner.world.episode import Episode

PATIENCE = 30.0  # s for a browser to come, before the episode runs unseen
RELOAD = 30.0  # s for which a browser may be gone
DRAG_SPEED = 0.15  # m/s at which an obstacle follows its handle: one that jumped would be taken for a bad pose

Played = TypeVar("Played", bound=Episode)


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
        self._episode, self._places = episode, editing.places(episode.planner)
        self._panel.save.on_click(self._save)
        self._picture.show(episode)
        server.announce()

    def __enter__(self) -> Self:
        deadline = time.monotonic() + PATIENCE
        while not self._server.get_clients() and time.monotonic() < deadline:
            time.sleep(0.1)
        return self

    def __exit__(self, *_: Any) -> None:
        self._panel.say("The run has ended. You may close this page.")
        self._server.flush()
        time.sleep(4 * PERIOD)  # for that to arrive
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
        while panel.paused.value and self._server.get_clients() and not (panel.clicked or episode.trial.verdict):
            time.sleep(PERIOD)
        if panel.clicked:
            episode.trial.fail("interrupted: in the view")
        episode.planner.set_weights(panel.weights())
        self._take_goal(episode)
        for name, way in self._dragged(episode).items():
            episode.trial.plant.origins[name] += way * min(1, DRAG_SPEED * period / float(np.linalg.norm(way)))

    def restarted(self, episode: Played) -> Played | None:
        """The same from its start, if Restart has been pressed."""
        if "Restart" not in self._panel.clicked:
            return None
        self._panel.clicked.discard("Restart")
        return self._shown(type(episode)(episode.planner, episode.seed, self))

    def play_on(self, episode: Episode) -> None:
        """After the verdict, while a browser stays: a goal that is dragged is gone to, and Restart begins anew.

        If a step file's object or spot is dragged, the job is looked through from its start.
        """
        seen, following = time.monotonic(), False
        while "Finish" not in self._panel.clicked and time.monotonic() - seen < RELOAD:
            # The plant takes an obstacle's last step in the cycle after it.
            followed, following = following, bool(self._dragged(episode))
            if episode.trial.verdict and (following or followed) and not self._panel.clicked:
                episode.cycle()
            else:
                time.sleep(PERIOD)
            verdict = episode.trial.verdict
            outcome = verdict and (verdict.failure or f"success in {verdict.seconds:.1f} s")
            self._panel.say(f"{outcome or 'at the start'}. {self._refusal or 'Drag something, or restart.'}")
            episode = self._take_place(episode)
            if (anew := self.restarted(episode)) or (self._take_goal(episode) and not episode.supervisor.fault):
                episode = anew or episode
                try:
                    episode.perform(episode.planner.first_job)
                except InputError as error:
                    self._refusal = str(error)
                seen = time.monotonic()
            seen = time.monotonic() if self._server.get_clients() else seen

    def _shown(self, episode: Played) -> Played:
        self._episode, self._panel.planner, self._places = episode, episode.planner, editing.places(episode.planner)
        self._goal, self._refused, self._refusal = episode.trial.goal, None, ""
        self._picture.place_handles(episode)
        self._picture.show(episode)
        return episode

    def _dragged(self, episode: Episode) -> dict[str, Floats]:
        """(3,) from each obstacle to its handle, where they are apart."""
        origins, handles = episode.trial.plant.origins, self._picture.obstacles
        ways = {name: np.nan_to_num(np.clip(each.position - origins[name], -10, 10)) for name, each in handles.items()}
        return {name: way for name, way in ways.items() if np.linalg.norm(way) > 1e-6}

    def _take_place(self, episode: Episode) -> Episode:
        """The episode that begins so, if a place has been dragged."""
        handles = {key: np.array(each.position, float) for key, each in self._picture.places.items()}
        key = next((key for key, at in handles.items() if 1e-4 < np.linalg.norm(at - self._places[key]) < np.inf), None)
        if key is None:
            return episode
        self._places[key], planner = handles[key], episode.planner
        try:
            planner = editing.moved(planner, key, handles[key])
            episode = type(episode)(planner, episode.seed, self)
            dragging = np.array(self._picture.places[key].position)
            self._shown(episode)
            if np.linalg.norm(dragging - handles[key]) > 1e-4:  # it has been dragged on meanwhile
                self._picture.places[key].position = dragging
            planner.check(episode.observe())
            self._refusal = "The job can be done from here: restart to run it."
        except InputError as error:
            self._refusal = f"It cannot be done so: {error}."
        return episode

    def _save(self, event: viser.GuiEvent[Any]) -> None:
        if event.client:
            text = editing.as_file(self._episode, self._panel.weights())
            event.client.send_file_download("scene.yaml", text.encode(), save_immediately=True)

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
