"""Arms from MJCF and URDF files, against MuJoCo's own reading of them."""

import re
from itertools import product

import mujoco
import numpy as np
import pytest
import trimesh
from pydantic import TypeAdapter

from prism_core.errors import InputError
from prism_core.pose import Pose
from prism_core.robot.capsules import Wireframe, as_rows, fit, outside
from prism_core.robot.loading import load_model
from prism_core.robot.model import Model
from prism_core.robot.robot import Arm

AXES = ("0 0 1", "0 -1 0", "0.6 0.8 0", "0 0 -1", "1 0 0", "0 1 0", "0 0 1", "0 1 0")
CYLINDER = '<cylinder radius="0.03" length="0.12"/>'
BLOCK = trimesh.creation.box((0.05, 0.08, 0.14))


def urdf(joints=6, shapes=None, more=""):
    text = '<?xml version="1.0"?>\n<robot name="arm">\n<link name="world"/>\n'
    text += '<joint name="bolt" type="fixed"><parent link="world"/><child link="l0"/><origin xyz="0 0 0.02"/></joint>\n'
    for n in range(joints + 1):
        shape = (shapes or {}).get(n, CYLINDER)
        text += f"""<link name="l{n}">
          <inertial><origin xyz="0.01 0 0.07" rpy="0.3 0 0"/><mass value="2"/>
            <inertia ixx="0.004" iyy="0.005" izz="0.002" ixy="0.0001" ixz="0" iyz="0"/></inertial>
          <visual><geometry><mesh filename="package://absent/l{n}.dae"/></geometry></visual>
          <collision name="shell"><origin xyz="0 0 0.07"/><geometry>{shape}</geometry></collision>
        </link>\n"""
        if n:
            text += f"""<joint name="j{n}" type="revolute"><parent link="l{n - 1}"/><child link="l{n}"/>
              <origin xyz="0.01 0 0.15" rpy="0.1 0 {n}"/><axis xyz="{AXES[n - 1]}"/>
              <limit lower="-1.{n}" upper="2" velocity="{n}" effort="{n}0"/></joint>\n"""
    return text + attached("flange", f"l{joints}", xyz="0 0 0.14") + more + "</robot>"


def attached(name, parent, kind="fixed", xyz="0 0 0", shape=""):
    collision = shape and f"<collision><geometry>{shape}</geometry></collision>"
    return f"""<link name="{name}">{collision}</link><joint name="to_{name}" type="{kind}"><parent link="{parent}"/>
      <child link="{name}"/><origin xyz="{xyz}" rpy="0 0.2 0.4"/><limit upper="1" effort="1" velocity="1"/></joint>"""


MJCF = """<mujoco>
  <compiler meshdir="assets"/>
  <default><default class="looks"><geom contype="0" conaffinity="0" mass="0"/></default></default>
  <asset><mesh file="block.stl" scale="0.001 0.001 0.001"/><mesh name="bent" file="bent.obj"/></asset>
  <worldbody>
    <geom type="plane" size="3 3 1"/><body name="bench" pos="1 0 0"><geom type="box" size=".3 .3 .3"/></body>
    <body name="foot" pos="0 0 0.02" euler="0 0 90"><geom type="cylinder" size="0.07 0.04" pos="0 0 0.04"/>
      <body name="a" pos="0 0 0.1"><joint name="j1" range="-170 120" actuatorfrcrange="-90 100"/>
        <geom type="mesh" mesh="block" pos="0 0 0.07"/><geom class="looks" size="0.5"/>
        <body name="b" pos="0 0.02 0.15" euler="10 20 30"><joint name="j2" axis="0 -1 0" pos="0.02 0 0.03" ref="25"/>
          <geom type="mesh" mesh="bent"/>
          <body name="spacer" pos="0.1 0 0.2" euler="0 15 0"><geom type="box" size="0.02 0.03 0.04"/>
            <body name="c" pos="0 0 0.06"><joint name="j3" axis="1 1 0"/>
              <geom type="capsule" fromto="0 0 0 0.03 0 0.2" size="0.04"/>
              <body pos="0 0 0.25"><joint axis="0 0 -1"/><geom type="ellipsoid" size="0.03 0.04 0.06"/>
                <body name="tool" pos="0 0 0.1"><joint name="j5" axis="1 0 0" ref="-40"/><joint name="j6" axis="0 1 0"/>
                  <geom size="0.035"/><site name="flange" pos="0 0.01 0.04" euler="0 30 0"/>
                  <body name="finger" pos="0 0 0.3"><joint type="slide"/><geom size="0.01"/></body>
    </body></body></body></body></body></body></body>
  </worldbody>
  <actuator>
    <position joint="j2" forcerange="-40 40" ctrlrange="-1 1"/><motor joint="j3" gear="5" ctrlrange="-4 4"/>
  </actuator>
</mujoco>"""


@pytest.fixture
def load(tmp_path):
    def load(text, flange="flange", name="urdf/arm.urdf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_model(tmp_path / name, flange)

    (tmp_path / "assets").mkdir()
    BLOCK.copy().apply_scale(1000).export(tmp_path / "assets/block.stl")
    BLOCK.export(tmp_path / "assets/text.stl", "stl_ascii")
    rods = [trimesh.creation.cylinder(0.03, segment=[(0, 0, 0.2), end]) for end in ((0, 0, 0), (0.2, 0, 0.2))]
    trimesh.util.concatenate(rods).export(tmp_path / "assets/bent.obj")
    return load


def surface(mesh):
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 500, seed=0)[0]])


def beyond(capsules, points):
    return outside(points, as_rows(capsules)).min(axis=0).max()


def geom_surface(plain, geom):
    size, creation = geom.size, trimesh.creation
    match mujoco.mjtGeom(geom.type.item()).name.removeprefix("mjGEOM_"):
        case "MESH":
            mesh = plain.mesh(geom.dataid.item())
            points, faces = plain.mesh_vert[mesh.vertadr.item() :], plain.mesh_face[mesh.faceadr.item() :]
            return surface(trimesh.Trimesh(points[: mesh.vertnum.item()], faces[: mesh.facenum.item()]))
        case "BOX":
            return surface(creation.box(2 * size))
        case "CYLINDER":
            return surface(creation.cylinder(size[0], 2 * size[1], sections=50))
        case "CAPSULE":
            return surface(creation.capsule(2 * size[1], size[0]))
        case kind:
            return creation.icosphere(2).vertices * (size if kind == "ELLIPSOID" else size[0])


def assert_agrees(model, plain, flange, links):
    """`links` gives the link that each of MuJoCo's bodies counts with, by their numbers."""
    arm, data = Arm("left", model, Pose.at()), mujoco.MjData(plain)
    data.qpos[: arm.joints] = angles = np.random.default_rng(0).uniform(-1, 1, arm.joints)
    mujoco.mj_kinematics(plain, data)
    found, frames = arm.chain.forward(angles), [arm.base, *arm.chain.frames(angles)]
    assert found.position == pytest.approx(flange(data).xpos)
    assert found.rotation.ravel() == pytest.approx(flange(data).xmat)

    capsules = [model.base, *(link.capsules for link in model.links)]
    for geom in np.flatnonzero(np.isin(plain.geom_bodyid, list(links)) & (plain.geom_contype > 0)):
        link, pose = links[plain.geom_bodyid[geom]], Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3))
        points = (frames[link].inverse() @ pose).apply(np.array(geom_surface(plain, plain.geom(geom))))
        assert beyond(capsules[link], points) < 1e-7

    def about_origin(mass, centre, tensor):
        return np.append(
            tensor + mass * (centre @ centre * np.eye(3) - np.outer(centre, centre)), [mass, *mass * centre]
        )

    for number in set(links.values()) - {0}:
        link, frame, expected = model.links[number - 1], frames[number], 0
        for body in (body for body in links if links[body] == number):
            axes = data.ximat[body].reshape(3, 3)
            expected += about_origin(plain.body_mass[body], data.xipos[body], axes * plain.body_inertia[body] @ axes.T)
        tensor = frame.rotation @ np.array(link.inertia)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]] @ frame.rotation.T
        centre = frame.apply(np.array(link.centre_of_mass))
        assert about_origin(link.mass, centre, tensor) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["arm.xml", "arm.mjcf"])
def test_an_mjcf_arm_is_what_mujoco_makes_of_it(load, tmp_path, name):
    unread = '<texture name="t" type="2d" file="absent.png"/><material name="m" texture="t"/><mesh file="skin.obj"/>'
    text = MJCF.replace("<asset>", "<asset>" + unread).replace('size="0.5"', 'type="mesh" mesh="skin" material="m"')
    model = load(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), name=name)
    (tmp_path / "plain.xml").write_text(MJCF)
    plain = mujoco.MjModel.from_xml_path(str(tmp_path / "plain.xml"))
    assert_agrees(model, plain, lambda data: data.site("flange"), {2: 0, 3: 1, 4: 2, 5: 2, 6: 3, 7: 4, 8: 6})

    assert [link.joint for link in model.links] == ["j1", "j2", "j3", "joint_4", "j5", "j6"]
    assert [link.name for link in model.links] == ["a", "b", "c", "unnamed_4", "unnamed_5", "tool_moving"]
    assert np.degrees([(link.lower, link.upper) for link in model.links[:2]]).ravel() == pytest.approx(
        [-170, 120, -360, 360]
    )
    assert [link.torque for link in model.links[:3]] == [90, 40, 20]
    assert len(model.links[1].capsules) > 1  # it is bent
    assert model.links[2].capsules[0].radius == pytest.approx(0.04, abs=3e-4)
    every = as_rows([*model.base, *(capsule for link in model.links for capsule in link.capsules)])
    assert every[:, 6].max() < 0.085  # no floor, bench, visual sphere or finger
    assert abs(every[:, :6]).max() < 0.25


@pytest.mark.parametrize("joints", [6, 7])
def test_a_urdf_arm_is_what_mujoco_makes_of_it_and_is_plain_data(load, joints):
    camera = attached("camera", "l3", xyz="0.08 0 0.05", shape='<box size="0.04 0.09 0.03"/>')
    finger = attached("finger", "flange", "prismatic", shape='<mesh filename="absent.stl"/>')
    extras = '<transmission name="t"/><sensor:camera/><ros2_control name="c"><joint name="j1"/></ros2_control>'
    model = load(b"\xef\xbb\xbf" + urdf(joints, more=camera + finger + extras).replace("\n", "\r\n").encode())
    text = re.sub(
        '<visual>.*</visual>| name="shell"',
        "",
        urdf(joints, more=camera + '<mujoco><compiler fusestatic="false"/></mujoco>'),
    )
    plain = mujoco.MjModel.from_xml_string(text)
    links = {plain.body(f"l{n}").id: n for n in range(joints + 1)} | {plain.body("camera").id: 3}
    assert_agrees(model, plain, lambda data: data.body("flange"), links)

    limits = [(link.name, link.joint, link.lower, link.upper, link.velocity, link.torque) for link in model.links]
    assert limits == [(f"l{n}", f"j{n}", float(f"-1.{n}"), 2, n, 10 * n) for n in range(1, joints + 1)]
    assert TypeAdapter(Model).validate_json(TypeAdapter(Model).dump_json(model)) == model


def test_a_urdfs_meshes_are_found_however_they_are_named(load, tmp_path, monkeypatch):
    (tmp_path / "opt/share/installed").mkdir(parents=True)
    BLOCK.copy().apply_scale(0.5).export(tmp_path / "opt/share/installed/block.stl")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "opt"))
    files = [
        ("../assets/block.stl", "assets/block.stl", [0.001] * 3),
        (f"{tmp_path}/assets/text.stl", "assets/text.stl", [1] * 3),
        (f"file://{tmp_path}/assets/bent.obj", "assets/bent.obj", [-0.5, 0.5, 0.5]),
        (f"package://{tmp_path.name}/assets/text.stl", "assets/text.stl", [1] * 3),
        ("package://renamed/assets/bent.obj", "assets/bent.obj", [1] * 3),
        ("package://installed/block.stl", "opt/share/installed/block.stl", [1] * 3),
    ]
    shapes = {
        n: '<mesh filename="{}" scale="{} {} {}"/>'.format(name, *scale) for n, (name, _, scale) in enumerate(files, 1)
    }
    model = load(re.sub('<axis xyz=".*"/>', '<axis xyz="0 0 1"/>', urdf(shapes=shapes)))
    for link, (_, path, scale) in zip(model.links, files, strict=True):
        points = surface(trimesh.load_mesh(tmp_path / path)) * scale + (0, 0, 0.07)
        assert -0.002 < beyond(link.capsules, points) < 1e-7


@pytest.mark.parametrize(
    "inertial",
    [
        "",
        '<inertial><mass value="0"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>',
        '<inertial><mass value="1"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>',
        '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>',
        '<inertial><mass value="1"/><inertia ixx="1e-3" iyy="1e-3" izz="9e-3" ixy="0" ixz="0" iyz="0"/></inertial>',
    ],
)
def test_what_a_urdf_leaves_out_is_made_plausible(load, inertial):
    text = re.sub("<inertial>.*?</inertial>", inertial, urdf(), flags=re.DOTALL)
    text = re.sub('<limit lower="-1.1".*?/>', "", text.replace("revolute", "continuous", 2))
    first, second, third, *_ = load(text.replace('velocity="3" effort="30"', 'velocity="0" effort="0"')).links
    assert (first.lower, first.upper, second.upper, second.velocity) == (-2 * np.pi, 2 * np.pi, 2 * np.pi, 2)
    assert first.velocity == third.velocity == 1.5
    assert first.torque > third.torque > 9.81 * 5 * 0.6
    assert 0.2 < first.mass <= 1
    assert 1e-4 < min(first.inertia[:3]) <= max(first.inertia[:3]) < 5e-3


def edited(old, new, text=None):
    text = text or urdf()
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited('"j3" type="revolute"', '"j3" type="prismatic"'), "joint `j3` is prismatic"),
        (edited('"bolt" type="fixed"', '"bolt" type="floating"'), "joint `bolt` is floating"),
        (edited('name="j3" axis', 'name="j3" type="ball" axis', MJCF), "joint `j3` is a ball joint"),
        (edited('name="j3" axis', 'name="j3" type="slide" axis', MJCF), "joint `j3` is prismatic"),
        (edited("<actuator>", '<equality><joint joint1="j3"/></equality><actuator>', MJCF), "`j3` is bound"),
        (edited('<child link="l4"/>', '<child link="l4"/><mimic joint="j3"/>'), "joint `j4` mimics"),
        (urdf(5), "5 joints lead to the flange `flange` (`j1`"),
        (urdf(8), "`j8`): expected six or seven"),
        (edited("flange", "tool0"), "the flange `flange` is none of its links: world, l0"),
        (edited("flange", "tool0", MJCF), "the flange `flange` is none of its bodies and sites"),
        (edited('<parent link="l0"/>', '<parent link="l3"/>'), "closes a loop"),
        (
            edited('<parent link="l2"/>', '<parent link="l9"/>'),
            "joint `j3`: XML Error: URDF joint parent or child missing",
        ),
        (urdf(shapes={2: '<mesh filename="no.stl"/>'}), "mesh no.stl of link `l2` does not exist"),
        (urdf(shapes={2: '<mesh filename="a.dae"/>'}), "mesh a.dae of link `l2` cannot be read: convert it"),
        (edited("bent.obj", "no.obj", MJCF), "no.obj"),
        (
            re.sub("<collision.*sphere.*</collision>", "", urdf(shapes={4: "sphere"})),
            "link `l4` has no collision shape",
        ),
        (edited('mesh="block"', 'mesh="block" class="looks"', MJCF), "link `a` has no collision shape"),
        (edited('"0.01 0 0.15"', '"10 0 150"'), "joint `j1` 150.4 m from the joint before"),
        (urdf(shapes={1: '<mesh filename="../assets/block.stl"/>'}), "link `l1` reaches 84 m: is it in millimetres?"),
        (urdf(shapes={1: '<sphere radius="0.00004"/>'}), "link `l1` are under 2 mm"),
        (edited('lower="-1.2"', 'lower="-120"'), "joint `j2` has a stop at 120 rad"),
        (edited('range="-170 120"', 'range="-2.9 2.9"', MJCF), "joint `j1` turns only 5.8°"),
        (edited('lower="-1.2" upper="2"', ""), "joint `j2` is revolute, so it needs a <limit>"),
        (edited('velocity="2"', 'velocity="fast"'), "joint `j2` has velocity='fast'"),
        (edited('velocity="2"', 'velocity="-2"'), "joint `j2` has a negative velocity"),
        (edited('<mass value="2"/>', '<mass value="heavy"/>'), "link `l0`"),
        (edited('"j2"', '"second joint"'), "joint 'second joint' needs a name"),
        (edited('"j2"', '"finger_a"'), "joint `finger_a` needs another name"),
        (edited('lower="-1.2"', 'lower="${-pi}"'), "xacro"),
        (urdf(more='<xacro:include filename="a"/>'), "xacro"),
        (urdf()[:400], "not well-formed XML"),
        ("", "not well-formed XML"),
        ("<sdf/>", "got <sdf>"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_a_file_that_cannot_serve_is_refused_by_name(load, text, message):
    name = "arm.xml" if text.startswith("<mujoco") else "urdf/arm.urdf"
    with pytest.raises(InputError, match=f"{name}: .*{re.escape(message)}"):
        load(text, name=name)


def test_what_is_no_arm_or_no_mesh_is_refused(load, tmp_path):
    for path, message in (tmp_path / "no.urdf", "does not exist"), (tmp_path, "no regular file"):
        with pytest.raises(InputError, match=message):
            load_model(path, "flange")
    with pytest.raises(InputError, match="too large"):
        load(urdf() + " " * 9_000_000)
    for content in b"", b"version 1\noid 5\n", (tmp_path / "assets/block.stl").read_bytes()[:200]:
        (tmp_path / "bad.stl").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.stl of link `l1`"):
            load(urdf(shapes={1: '<mesh filename="../bad.stl"/>'}))


@pytest.mark.parametrize(("stop", "nested"), [(1.5, True), (3.0, False)])
def test_links_nest_only_if_the_stops_keep_their_shapes_apart(load, stop, nested):
    """The capsules of the two boxes come close either way."""
    box = '<geom type="box" size="0.04 0.04 0.1" pos="0 0 0.1"/>'
    rod = '<geom type="capsule" size="0.02" fromto="0 0 0 0 0 0.04"/>'
    rows = [
        (0, "0 0 1", rod),
        (0.2, "0 1 0", rod),
        (0.2, "0 1 0", rod),
        (0.2, "0 0 1", box),
        (0.255, "0 1 0", rod),
        (0.055, "0 0 1", box),
    ]
    bodies = "".join(
        f'<body name="b{n}" pos="0 0 {z}"><joint axis="{axis}" range="-{stop} {stop}"/>{geom}'
        for n, (z, axis, geom) in enumerate(rows, 1)
    )
    text = f'<mujoco><compiler angle="radian"/><worldbody>{bodies}{"</body>" * 6}</worldbody></mujoco>'
    assert load(text, "b6", "arm.xml").can_touch(4, 6) != nested


def test_capsules_contain_any_shapes():
    rng = np.random.default_rng(0)
    for count, flatness in product((1, 2, 5, 9), (1, 0.01)):
        clouds = rng.normal(0, 0.03, (count, 12, 3)) * (1, 2, flatness) + rng.normal(0, 0.08, (count, 1, 3))
        capsules = fit([Wireframe.of_mesh(cloud) for cloud in clouds])
        within = rng.dirichlet(np.full(12, 0.1), 500) @ clouds
        assert -0.001 < beyond(capsules, np.hstack([clouds, within]).reshape(-1, 3)) <= 1e-9
        assert len(capsules) <= 3
