"""The 3D half of the live view: the plant, the plan with a fan of samples, and handles for goal and obstacles."""

import viser

from prism_bringup.view import editing
from prism_bringup.view.drawing import Drawing, Intent
from prism_core.pose import Pose
from prism_planner.world.episode import Episode

GOAL_COLOUR = 50, 200, 80


class Picture:
    """Drawn from the plant's own model, on a table that is `scale` times the benchmark's.

    Attributes:
        goal, obstacles: The handles that the user drags.
        places: Those of a step file's objects and spots.
    """

    def __init__(self, scene: viser.SceneApi, episode: Episode, scale: float) -> None:
        self._drawing = Drawing(scene, episode.trial.plant.model, scale)
        self.goal = scene.add_transform_controls("/goal", 0.22, disable_rotations=True, depth_test=False)
        self.obstacles = {
            name: scene.add_transform_controls(f"/handle/{name}", 0.13, disable_rotations=True, depth_test=False)
            for name in episode.trial.plant.origins
        }
        self.places = {
            key: scene.add_transform_controls(f"/place/{key}", 0.1, disable_rotations=True, depth_test=False)
            for key in editing.places(episode.planner)
        }
        for key in self.places:
            if isinstance(key, int):
                scene.add_label(f"/place/{key}/label", f"step {key + 1}")
        first = episode.planner.task.scene.first * episode.planner.task.has_goal
        self.goal.visible = bool(first)
        if first:
            self._drawing.add_ghost("/goal", first, GOAL_COLOUR)
        self.place_handles(episode)

    def place_handles(self, episode: Episode) -> None:
        """Put each handle where its goal, obstacle or object is."""
        self.place_goal(episode.trial.goal)
        for name, handle in self.obstacles.items():
            handle.position = episode.trial.plant.origins[name]
        for key, position in editing.places(episode.planner).items():
            self.places[key].position = position

    def place_goal(self, goal: Pose) -> None:
        """Move the goal's handle, with its ghost of the object."""
        self.goal.position, self.goal.wxyz = goal.position, goal.wxyz

    def show(self, episode: Episode) -> None:
        """Draw the plant as it stands, and what the planner intends."""
        data, seen = episode.trial.plant.data, episode.observe().occupancy
        self._drawing.show(
            data.xpos, data.xquat, Intent.of(episode.planner, episode.supervisor.plan, seen and seen.boxes)
        )
