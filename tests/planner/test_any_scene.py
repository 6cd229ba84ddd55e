"""The plant, its judge and the planning model with other arms than two UR5e, and with several objects."""

import mujoco
import numpy as np
import pytest

from example_files import EXAMPLES
from posing import angles_for
from prism_core.pose import Pose
from prism_core.robot.tools import HAND_E, PALM, GripperCommand
from prism_core.robot.ur import MODELS
from prism_core.settings_file import load_settings
from prism_core.spline import TICK
from prism_planner.rollout import agreement, backends
from prism_planner.rollout.model import planning_model
from prism_planner.scene.objects import Body, box
from prism_planner.scene.poses import pointing
from prism_planner.scene.scene import Scene
from prism_planner.world import servos
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.judge import Judge
from prism_planner.world.plant import Plant

KEEP, OPEN, CLOSE, *_ = GripperCommand
DOWNWARD = np.array([0, -1.5, 1.8, -1.9, -1.57, 0])
DIE = Body((box("cube", (0.03, 0.03, 0.03)),), mass=(0.02, 0.1), friction=(0.8, 1.2))
SLAB = Body((box("top", (0.2, 0.2, 0.05)),), mass=(0.5, 1), friction=(0.3, 0.4))
# The upper one comes first, and its name begins as an arm's bodies do.
STACK = {"left_die": DIE, "slab": SLAB}
STARTS = {"left_die": Pose.at((-0.2, 0, 0.065)), "slab": Pose.at((-0.2, 0, 0.025))}


def scene_of(objects, *assignments, files=(), tool=HAND_E):
    cell = load_settings(files, assignments).cell
    return Scene(cell, cell.tools(tool), objects)


class Stack:
    """One arm, with its open fingers round a die that stands on a slab."""

    def __init__(self, starts=STARTS, **physics):
        self.scene = scene_of(STACK, "cell.right=null")
        self.physics = draw_physics(self.scene, False, np.random.default_rng(0))._replace(**physics)
        self.plant = Plant(self.scene, [], self.physics, self.angles(0), starts)
        self.judge = Judge(self.plant)

    def angles(self, raised):
        return angles_for(self.scene, Pose.stack([pointing((-0.2, 0, 0.06 + raised), (0, 0, -1), (1, 0, 0))]), DOWNWARD)

    def run(self, seconds, gripper=KEEP, velocity=0.0):
        """The first failure, if any."""
        for _ in range(round(seconds / TICK)):
            self.plant.step(velocity + np.zeros(6), (gripper,))
            if failure := self.judge.check():
                return failure
        return None

    def truth(self):
        return {name: (each.on_table, each.held_by) for name, each in self.judge.truth(Pose.at()).objects.items()}


@pytest.mark.parametrize("model", [*MODELS, "seven"])
def test_every_arm_follows_its_command_and_comes_to_rest_within_its_own_torques(model):
    if model == "seven":
        scene = scene_of({"die": DIE}, files=[EXAMPLES / "arms" / "seven.yaml"])
    else:
        scene = scene_of({"die": DIE}, f"cell.left.model={model}", "cell.right=null")
    robot = scene.robot
    start = np.concatenate([(0.5, -1, 0.5, -1, 1, 0) if arm.model.dh else np.full(7, 0.3) for arm in robot.arms])
    start = np.clip(start, robot.ranges[0] + 0.1, robot.ranges[1] - 0.6)
    plant = Plant(scene, [], draw_physics(scene, False, np.random.default_rng(0)), start, {"die": Pose.at((0, 3, 0))})
    plant.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    errors = []
    for time in np.arange(0, 1.8, TICK):  # up to 0.6 rad/s and 1.3 rad/s², and then 0.3 s at rest
        plant.step(np.full(robot.joints, 0.6 * np.sin(np.pi * min(time / 1.5, 1)) ** 2), (KEEP, KEEP))
        errors.append(abs(plant.angles - plant.commanded).max())
    assert max(errors) < 0.0015
    assert max(errors[-1], abs(plant.velocity).max()) < 1e-4
    torques = [plant.model.jnt_actfrcrange[plant.model.joint(name).id, 1] for name in robot.joint_names]
    assert torques == [link.torque for arm in robot.arms for link in arm.model.links]
    assert plant.data.site("left_tip").xpos == pytest.approx(scene.tips(plant.angles).position[0], abs=1e-6)
    weights = scene.tools.weight(scene.flanges(plant.angles))
    assert plant.arms().wrenches[:, :3] == pytest.approx(weights, abs=0.01)


@pytest.mark.parametrize(("sunk", "failure"), [(0.065, None), (0.1, "collision: table touched left_upper_arm_link")])
def test_only_the_base_and_the_first_link_may_reach_into_the_table(sunk, failure):
    scene = scene_of({"die": DIE}, "cell.right=null")
    physics = draw_physics(scene, False, np.random.default_rng(0))._replace(base_errors=np.array([(0, 0, -sunk)]))
    plant = Plant(scene, [], physics, DOWNWARD, {"die": Pose.at((0, 0.5, 0))})
    shoulder = plant.model.body("left_shoulder_link").geomadr[0]
    assert mujoco.mj_geomDistance(plant.model, plant.data, plant.model.geom("table").id, shoulder, 1, None) < 0
    assert Judge(plant).check() == failure


def test_a_ur5e_has_the_drives_that_the_benchmarks_were_measured_with():
    assert servos.velocity_gains(MODELS["ur5e"]).tolist() == [1500, 1500, 1500, 300, 300, 300]
    assert servos.rotor_inertias(MODELS["ur5e"]).tolist() == [1, 1, 1, 0.1, 0.1, 0.1]


def test_each_object_has_its_own_draws_and_a_second_leaves_the_first_its_own():
    alone, both = (draw_physics(scene_of(each), True, np.random.default_rng(3)) for each in ({"die": DIE}, STACK))
    assert (both.mass[0], both.friction[0], both.scale[0]) == (alone.mass[0], alone.friction[0], alone.scale[0])
    assert both.delays == alone.delays
    assert 0.5 < both.mass[1] < 1
    assert 0.3 < both.friction[1] < 0.4
    assert both.scale[1] != both.scale[0]


def test_objects_start_stacked_at_their_true_sizes_and_each_touches_with_its_own_friction():
    stack = Stack(scale=np.array([0.97, 1.03]))
    assert stack.plant.pose("left_die").position[2] == pytest.approx(1.03 * 0.05 + 0.97 * 0.015, abs=1e-5)
    assert stack.run(0.8, CLOSE) is None
    model, contacts = stack.plant.model, stack.plant.data.contact
    assert [model.body(name).mass[0] for name in STACK] == pytest.approx(stack.physics.mass)
    for geom, friction in zip(("left_finger_a", "table"), stack.physics.friction, strict=True):
        assert set(contacts.friction[(contacts.geom == model.geom(geom).id).any(axis=1), 0]) == {friction}


def test_the_judge_knows_who_holds_what_and_names_the_object_that_falls():
    stack = Stack()
    assert stack.run(0.1) is None
    assert stack.truth() == {"left_die": (True, set()), "slab": (True, set())}
    assert stack.run(0.8, CLOSE) is None
    assert (stack.truth()["left_die"], stack.judge.airborne) == ((True, {"left"}), False)
    assert stack.run(0.5, velocity=(stack.angles(0.04) - stack.plant.commanded) / 0.5) is None
    assert stack.truth() == {"left_die": (False, {"left"}), "slab": (True, set())}
    assert stack.judge.airborne
    assert stack.run(1, OPEN) == "dropped: the left_die fell"


def test_an_object_that_is_not_the_first_can_fall_too():
    stack = Stack(STARTS | {"left_die": Pose.at((0.3, 0, 0.015))})
    stack.plant.data.joint("slab").qpos[1:3] += 0.4, 0.02
    assert stack.run(0.5) == "dropped: the slab fell"


def test_in_the_planning_model_objects_rest_on_each_other_and_all_slide_in_the_back_ends_check():
    model = planning_model(scene_of(STACK, "cell.left.model=ur10e", "cell.right=null", tool=PALM))
    data = mujoco.MjData(model)
    data.qpos[:6] = 0, -1.57, 0, 0, 0, 0
    for name, start in STARTS.items():
        data.joint(name).qpos[:3] = start.position - (0, 0, 1e-4 * (1 + (name != "slab")))
    mujoco.mj_step(model, data, 30)
    assert data.sensor("left_die_position").data == pytest.approx((-0.2, 0, 0.065), abs=0.003)

    sensors, stable = backends.Threaded(model, agreement.SAMPLES, 1)(*agreement.sliding(model))
    assert stable.all()
    for name in STACK:
        x, _, z = sensors[0, -1, model.sensor(f"{name}_position").adr[0] + np.arange(3)]
        assert abs(x) < 0.01 < z < 0.03  # friction has stopped it, and the table bears it
