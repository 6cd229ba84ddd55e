"""Whole episodes with other arms than two UR5e, with one arm, and with several objects."""

from dataclasses import replace

import numpy as np
import pytest

from example_files import EXAMPLES
from prism_core.errors import InputError
from prism_core.observation import ArmState, Observation
from prism_core.pose import Pose
from prism_core.settings_file import load_settings
from prism_planner import Planner
from prism_planner.tasks import kit
from prism_planner.tasks.kit import moves, terms
from prism_planner.tasks.registry import load_task
from prism_tuning.episode import Episode

ONE_ARM = "cell.right=null"


@pytest.mark.parametrize(("task", "cell"), [("box", "seven.yaml"), ("tray", "ur20_ur30.yaml")])
def test_other_arms_do_the_task(task, cell):
    record = Episode(Planner(task, load_settings([EXAMPLES / "arms" / cell])), 0).run(task).record
    assert record["failure"] is None
    assert record["peak_force_n"] < 70


@pytest.mark.parametrize("task", ["ball", "tray", "handover", "box"])
def test_a_task_that_needs_two_arms_says_so(task):
    with pytest.raises(InputError, match=f"`{task}` needs two arms, and cell.right is null"):
        load_task(task, load_settings([], [ONE_ARM]))


def test_one_arm_goes_home_wherever_it_stands():
    planner = Planner("home", load_settings([], [ONE_ARM, "cell.left.base={xyz: [3, 2, 0], yaw_deg: 70}"]))
    episode = Episode(planner, 0)
    assert episode.run("home").record["failure"] is None
    assert episode.trace()["command"].shape[1] == 6
    with pytest.raises(InputError, match="needs two arms"):
        episode.perform("ball")
    with pytest.raises(InputError, match="joint count: expected 6, received 12"):
        planner.step(Observation(0, ArmState(np.zeros(12), np.zeros(12), np.zeros((2, 6)))))


class Clear(kit.Task):
    """One arm takes the `bar` off the goal, and then puts the `die` there."""

    name, tool, carriers = "clear", kit.HAND_E, 1
    home_tools, grasps = kit.downward(0.25, z=0.25).first(1), kit.downward(0, z=0.005).first(1)
    GOAL, ASIDE = (-0.2, 0.1, 0.015), Pose.at((-0.2, 0.3, 0.025))

    def payload(self):
        return kit.Payload((kit.box("die", (0.03, 0.03, 0.03)),), mass=(0.05, 0.05), friction=(1, 1), thickness=0.03)

    def objects(self):
        bar = kit.Payload((kit.box("bar", (0.02, 0.02, 0.05)),), mass=(0.05, 0.05), friction=(1, 1), thickness=0.02)
        return {"die": self.payload(), "bar": bar}

    def start_region(self, rng):
        return kit.Region((-0.2, -0.15, 0.015), (0.01, 0.01, 0))

    def other_starts(self, rng):
        return {"bar": kit.Region((-0.2, 0.1, 0.025), (0.01, 0.01, 0))}

    def goal_region(self, start):
        return kit.Region(self.GOAL, (0, 0, 0))

    def move(self, name, to):
        costs = (terms.GOAL, terms.ATTITUDE, *terms.MOVE_TOOLS)
        phases = [*moves.take_with_grippers(self.grasp_poses), *moves.set_down(to, costs, self.tool)]
        return [replace(phase, about=name) for phase in phases]

    def phases(self):
        return [*self.move("bar", lambda now: self.ASIDE), *self.move("die", lambda now: now.goal)]

    def succeeded(self, truth):
        at_goal = truth.on_table and truth.payload.distance(truth.goal) < 0.01 and truth.tools_clear > 0.05
        return at_goal and truth.objects["bar"].pose.distance(self.ASIDE) < 0.01


def test_one_arm_moves_two_named_objects_and_knows_which_it_holds():
    planner, held = Planner(Clear(load_settings([], [ONE_ARM]))), []

    def watch(episode):
        truth = episode.trial.judge.truth(episode.trial.goal)
        for number, (name, each) in enumerate(truth.objects.items()):
            if not each.on_table:
                start = planner.last_search[1].start
                assert (start.chosen[number], start.attachment[0], each.held_by) == (1, 1, {"left"})
                held.append(name)

    assert Episode(planner, 0, watch).run("clear").record["failure"] is None
    assert list(dict.fromkeys(held)) == ["bar", "die"]
