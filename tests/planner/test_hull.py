"""Collision shapes contain the makers' meshes, in the plant and in the planner, however a tool is turned."""

import runpy
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.optimize import linprog

from prism_bringup.urdf import urdf
from prism_core.limits import Limits
from prism_core.pose import Pose
from prism_core.robot import nesting
from prism_core.robot.capsules import as_rows, outermost, outside
from prism_core.robot.tools import GripperCommand
from prism_core.robot.ur import MODELS
from prism_core.settings_file import load_settings
from prism_core.solids import Solids
from prism_planner.collision.clearance import Clearance
from prism_planner.costs import residuals
from prism_planner.guide.posture import joint_angles
from prism_planner.guide.reachability import Reachability
from prism_planner.rollout.model import planning_model
from prism_planner.scene import hull
from prism_planner.scene.objects import box
from prism_planner.scene.spec import place_fingers
from prism_planner.tasks.registry import load_task
from prism_planner.world.disturbances import draw_physics
from prism_planner.world.plant import Plant

FITTING = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "fit_capsules.py"))
LINKS = [f"left_{name}_link" for name in FITTING["LINKS"]]
CLOSE = (GripperCommand.CLOSE,) * 2


def plant_with(tool="hand_e", yaw=0, model="ur5e"):
    given = [f"cell.left.tool={{type: {tool}, yaw_deg: {yaw}}}", f"cell.left.model={model}"]
    task = load_task("handover", load_settings([], given))
    physics = draw_physics(task.scene, False, np.random.default_rng(0))
    return Plant(task.scene, [], physics, task.reference_angles, {"payload": Pose.at((0, 1, 0))})


def pose_of(thing):
    return Pose(thing.xpos.copy(), thing.xmat.reshape(3, 3).copy())


def surface(mesh):
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 3000, seed=1)[0]])


def outside_bodies(plant, names, points):
    """The most by which points in the cell's frame are outside these bodies' boxes and capsules."""
    model, data = plant.model, plant.data
    geoms = np.isin(model.geom_bodyid, [model.body(name).id for name in names])
    size, is_box = model.geom_size[geoms], model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_BOX
    half = np.where(is_box[:, None], size, np.outer(size[:, 1], [0, 0, 1]))
    poses = Pose(data.geom_xpos[geoms], data.geom_xmat[geoms].reshape(-1, 3, 3))
    return Solids(poses, half, size[:, 0] * ~is_box).distance(points).max()


def outside_hull(capsules, link, points):
    return outside(points, as_rows([each for each in capsules if each.link == link])).min(axis=0).max()


def separable(first, second):
    """Whether a plane lies between two sets of points."""
    sides = np.vstack([np.c_[first, np.ones(len(first))], -np.c_[second, np.ones(len(second))]])
    return linprog(np.zeros(4), sides, -np.ones(len(sides)), bounds=(None, None)).success


def robotiq_2f85(folder):
    """A function from the opening to points on the maker's meshes, in the frame of a flange with no coupling."""
    joints = ElementTree.parse(folder / "robotiq_2f_85_macro.urdf.xacro").iter("joint")
    origins = {
        joint.get("name").removeprefix("${prefix}robotiq_85_").removesuffix("_joint"): origin.get("xyz").split()
        for joint in joints
        if (origin := joint.find("origin")) is not None
    }
    meshes = {path.stem: surface(trimesh.load_mesh(path)) for path in folder.glob("*.stl")}

    def at(opening):
        reach, up = np.array(origins["left_finger"], float)[::2] + np.array(origins["left_finger_tip"], float)[::2]
        angle = np.acos((reach - (0.085 - opening) / 2) / np.hypot(reach, up)) - np.atan2(up, reach)
        poses = {"robotiq_base": Pose.at(), "ur_to_robotiq_adapter": Pose.at()}
        for side, sign in ("left", -1), ("right", 1):
            for name, parent, turns in (
                ("knuckle", None, 1),
                ("inner_knuckle", None, 1),
                ("finger", "knuckle", 0),
                ("finger_tip", "finger", -1),
            ):
                joint = Pose.from_rpy(origins[f"{side}_{name}"], (0, sign * turns * angle, 0))
                poses[f"{side}_{name}"] = poses.get(f"{side}_{parent}", Pose.at()) @ joint
        return np.vstack([poses[name].apply(points) for name, points in meshes.items()])

    return at


def link_points(shared_data, model):
    """On the base's and each link's mesh, or on the cylinders that stand for one."""
    if model not in FITTING["WITHOUT_MESHES"]:
        return [surface(mesh) for mesh in FITTING["link_meshes"](shared_data / "ur", model)]
    links = FITTING["housings"](shared_data / "ur", model)
    return [np.vstack([np.linspace(*each.points[each.edges.T], 20).reshape(-1, 3) for each in link]) for link in links]


@pytest.mark.parametrize("model", MODELS)
def test_each_links_capsules_contain_its_mesh_closely(shared_data, model):
    plant = plant_with(model=model)
    shells = hull.hull(plant.scene.robot.arms[0], plant.scene.tools.each[0], grips=True)
    shells = shells[: sum(len(link.capsules) for link in MODELS[model].links) + 1]  # without the tool
    for link, (name, points) in enumerate(zip(LINKS, link_points(shared_data, model), strict=True)):
        assert -0.002 < outside_hull(shells, link, points) <= 1e-9
        assert outside_bodies(plant, [name], pose_of(plant.data.body(name)).apply(points)) <= 1e-9


def test_the_script_gives_the_catalogues_capsules(shared_data):
    shapes, model = FITTING["link_shapes"](shared_data / "ur", "ur10e"), MODELS["ur10e"]
    capsules, excess = FITTING["fit"](shapes[5], *FITTING["LINKS"]["wrist_2"][1:])
    assert capsules[0].radius == pytest.approx(model.links[4].capsules[0].radius, abs=0.002)
    assert excess < 0.02
    assert FITTING["nested"]("ur10e", shapes, [model.base, *(link.capsules for link in model.links)]) == model.nested


@pytest.mark.parametrize("model", MODELS)
def test_a_level_tool_can_come_within_a_tenth_of_a_metre_of_the_table(model):
    """With wrist 1 above, wrist 2's z points down, and the flange turns about the tool's axis."""
    second, third = (as_rows(link.capsules) for link in MODELS[model].links[4:])
    below = (
        np.maximum(second[:, 2], second[:, 5]) + second[:, 6],
        np.hypot(third[:, [0, 3]], third[:, [1, 4]]).max() + third[:, 6],
    )
    assert np.concatenate(below).max() + residuals.FROM_TABLE[hull.Part.WRIST] < 0.1


@pytest.mark.parametrize("model", MODELS)
def test_links_that_are_never_checked_against_each_other_cannot_touch(shared_data, model):
    """But for the upper arm, which meets the base only when it points down through whatever carries that."""
    arm, rng = plant_with(model=model).scene.robot.arms[0], np.random.default_rng(0)
    links = [
        [outermost(shape.balls())[:, :3] for shape in each]
        for each in FITTING["link_shapes"](shared_data / "ur", model)
    ]
    for _ in range(12):
        angles = rng.uniform(-np.pi, np.pi, 6)
        angles[1] = rng.uniform(*FITTING["LIFT"])
        frames = [arm.base, *arm.chain.frames(angles)]
        for first, second in arm.model.nested:
            for near, far in product(links[first], links[second]):
                assert separable(frames[first].apply(near), frames[second].apply(far)), (first, second)


@pytest.mark.parametrize("yaw", [0, 35])
def test_the_2f85_is_contained_over_its_whole_stroke(shared_data, yaw):
    plant, gripper = plant_with("2f85", yaw), robotiq_2f85(shared_data / "robotiq_2f85")
    arm, tool = plant.scene.robot.arms[0], plant.scene.tools.each[0]
    for _ in range(19):
        mujoco.mj_kinematics(plant.model, plant.data)
        points = Pose.at(yaw=np.radians(yaw)).apply(gripper(plant.grippers[0].state.opening))
        in_cell = pose_of(plant.data.site("left_tool0")).apply(points)
        assert outside_bodies(plant, ["left_tool", "left_finger_a", "left_finger_b"], in_cell) < 1e-6
        assert outside_hull(hull.hull(arm, tool, grips=True), 6, points) <= 0
        for _ in range(60):
            plant.step(np.zeros(12), CLOSE)
    assert plant.grippers[0].state.opening < 1e-4
    assert outside_hull(hull.hull(arm, tool, grips=False), 6, points) <= 0


@pytest.mark.parametrize(("opening", "length"), [(0.085, 0.1493), (0, 0.1629)])
def test_the_2f85s_tips_move_on_an_arc_in_both_models(opening, length):
    plant = plant_with("2f85")
    for _ in range(1200 * (opening == 0)):
        plant.step(np.zeros(12), CLOSE)
    planning = planning_model(plant.scene)
    placed = mujoco.MjData(planning)
    place_fingers(planning, placed.qpos, "left", plant.scene.tools.each[0], opening)
    mujoco.mj_kinematics(planning, placed)
    for data in plant.data, placed:
        fingertip = pose_of(data.geom("left_finger_a")).apply(np.array([0, -0.005, 0.025]))
        in_flange = pose_of(data.body("left_wrist_3_link")).inverse().apply(fingertip)
        assert in_flange == pytest.approx([opening / 2, 0, length], abs=3e-4)


@pytest.mark.parametrize("yaw", [0, 90, -143])
def test_a_tool_turns_about_the_flange_everywhere_but_in_the_wrench(yaw):
    plant = plant_with(yaw=yaw)
    scene, closing = plant.scene, np.array([np.cos(np.radians(yaw)), np.sin(np.radians(yaw)), 0])
    planning = planning_model(scene)
    placed = mujoco.MjData(planning)
    mujoco.mj_kinematics(planning, placed)
    for data in plant.data, placed:
        to_flange = pose_of(data.body("left_wrist_3_link")).inverse()
        tip = to_flange @ pose_of(data.site("left_tip"))
        assert tip.position == pytest.approx([0, 0, 0.15])
        assert tip.rotation[:, 1] == pytest.approx(closing)
        assert tip.rotation == pytest.approx(scene.tools.tips.rotation[0])
        assert to_flange.rotation @ data.joint("left_finger_a").xaxis == pytest.approx(closing)
    tips = [
        each.end
        for each in hull.hull(scene.robot.arms[0], scene.tools.each[0], grips=True)
        if each.part == hull.Part.TIPS
    ]
    assert np.subtract(*tips[::-1]) == pytest.approx(0.048 * closing)
    described = ElementTree.fromstring(urdf(load_settings([], []), scene.tools)).find(
        "*/child[@link='prism/left_tip']/../origin"
    )
    assert Pose.from_rpy((0, 0, 0), described.get("rpy").split()).rotation[:, 1] == pytest.approx(closing)
    assert (Clearance(scene).identity == Clearance(plant_with().scene).identity) == (yaw == 0)

    plant.data.body("left_tool").xfrc_applied[0] = 10
    for _ in range(100):
        plant.step(np.zeros(12), (GripperCommand.KEEP,) * 2)
    flanges = scene.flanges(plant.angles)
    felt = scene.tools.contact_force(flanges, plant.arms().wrenches[:, :3])[0]
    assert flanges.rotation[0] @ felt == pytest.approx([10, 0, 0], abs=0.1)


@pytest.mark.parametrize("name", ["ball", "tray", "handover", "box"])
def test_the_arms_keep_their_margins_at_the_corners_of_each_tasks_ranges(name):
    task = load_task(name, load_settings([], []))
    survey, start = Reachability(task.scene, Limits.of(task.settings)), task.start_region(np.random.default_rng(0))
    poses = [
        Pose.at(region.centre + np.multiply(corner, region.spread), yaw)
        for region in (start, task.goal_region(Pose.at(start.centre)))
        for corner in product((-1, 1), repeat=3)
        for yaw in region.yaw
    ]
    tips = [pose @ task.grasps for pose in poses]
    if name == "handover":  # the nearer arm alone
        tips = [
            Pose.stack([(each if arm == (pose.position[0] > 0) else task.home_tools).pick(arm) for arm in range(2)])
            for pose, each in zip(poses, tips, strict=True)
        ]
    tips = Pose(*map(np.array, zip(*tips, strict=True)))
    angles, reached = joint_angles(task.scene, Limits.of(task.settings), tips, task.reference_angles)
    reached = reached.all(axis=1)
    assert (~reached).sum() == (6 if name == "tray" else 0)  # those goals are drawn again
    obstacles = [box("wall", (0.4, 0.02, 0.3), (0, 0, 0.15))] if name == "ball" else task.layout(0).obstacles
    gaps = survey.gaps(angles.reshape(-1, 12), {"payload": Pose.stack(poses)}, Solids.of(obstacles))
    assert (gaps.table[reached] > residuals.FROM_TABLE).all()
    assert (gaps.own_arm[reached] > nesting.CLOSE).all()
    assert (gaps.other_arm[reached] > residuals.FROM_OTHER_ARM).all()
    assert (gaps.subject > residuals.FROM_SUBJECT)[reached, :, : hull.Part.TIPS].all()
    assert gaps.obstacles[reached].min() > 0.02


def test_a_2f85_has_room_for_the_largest_cube_that_it_may_take():
    task = load_task(
        "handover", load_settings([], ["cell.left.tool=2f85", "cell.right.tool=2f85", "task.payload.size=0.075"])
    )
    tool, cube = task.scene.tools.each[0], task.grasps.inverse().pick(0)
    for capsule in hull.tool_body(task.scene.robot.arms[0], tool):
        axis = tool.tip.inverse().apply(np.linspace(capsule.start, capsule.end))
        gap = task.scene.objects["payload"].distance(cube, axis).min() - capsule.radius
        assert gap > (0.005 if capsule.part == hull.Part.TIPS else 2 * residuals.FROM_SUBJECT[capsule.part])
