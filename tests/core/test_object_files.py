"""Objects from files as people have them, and the geometry that they become."""

import json

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from example_files import EXAMPLES
from prism_core.compound import Compound, gap_below
from prism_core.errors import InputError
from prism_core.object_files import splitting
from prism_core.pose import Pose
from prism_core.settings.shapes import Geom, Shape
from prism_core.settings_file import load_settings
from prism_planner.scene.described import bodies_of

THINGS = EXAMPLES / "steps" / "things"
CUP = [(0, 0), (0.04, 0), (0.04, 0.08), (0.035, 0.08), (0.035, 0.01), (0, 0.01)]
URDF = """<robot name="r"><link name="base">
  <visual><geometry><mesh filename="package://parts/meshes/missing.dae"/></geometry></visual>
  <collision><origin xyz="0.1 0 0"/>
    <geometry><mesh filename="package://parts/meshes/cup.stl" scale="1e-3 1e-3 1e-3"/></geometry></collision>
  {inertial}</link></robot>"""
PLACEHOLDER = '<inertial><mass value="0.2"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>'


def cup(scale=1.0):
    return trimesh.creation.revolve(scale * np.array(CUP), sections=32)


def load(tmp_path, **thing):
    (tmp_path / "job.yaml").write_text(json.dumps({"objects": {"thing": thing}}))
    return load_settings([tmp_path / "job.yaml"])


def body_of(settings):
    return bodies_of("thing", settings.objects["thing"])["thing"]


@pytest.mark.parametrize(("name", "kind"), [("a.stl", "stl"), ("A.STL", "stl_ascii"), ("a b.obj", "obj")])
def test_a_concave_mesh_keeps_its_hollow_and_its_walls(tmp_path, name, kind):
    cup().export(tmp_path / name, kind)
    shape = body_of(load(tmp_path, file=name, mass=0.1)).shape
    angles = np.linspace(0, 2 * np.pi, 50)
    for radius, height, inside in (
        (0.0344, 0.05, False),
        (0.0375, 0.05, True),
        (0.02, 0.0105, False),
        (0.02, 0.005, True),
    ):
        ring = np.c_[radius * np.cos(angles), radius * np.sin(angles), np.full(50, height)]
        assert ((shape.depths(ring).max(axis=1) > -1e-6) == inside).all()


def test_a_urdf_with_a_package_path_an_origin_off_centre_and_a_placeholder_inertia(tmp_path):
    (tmp_path / "parts" / "meshes").mkdir(parents=True)
    (tmp_path / "parts" / "urdf").mkdir()
    cup(1000).export(tmp_path / "parts" / "meshes" / "cup.stl")
    (tmp_path / "parts" / "urdf" / "cup.urdf").write_text(URDF.format(inertial=PLACEHOLDER))
    body = body_of(load(tmp_path, file="parts/urdf/cup.urdf"))
    assert body.mass == pytest.approx((0.2, 0.2))
    assert body.centre == pytest.approx(cup().center_mass + np.array([0.1, 0, 0]), abs=0.002)
    assert np.linalg.eigvalsh(body.inertial[1]) == pytest.approx(
        cup().principal_inertia_components / cup().mass, rel=0.1
    )


def test_stored_settings_need_no_file_and_another_file_replaces_it(tmp_path):
    cup().export(tmp_path / "cup.stl")
    cup(0.5).export(tmp_path / "small.stl")
    settings = load(tmp_path, file="cup.stl", mass=0.1)
    stored = json.loads(settings.model_dump_json())
    (tmp_path / "cup.stl").unlink()
    assert load_settings(base=stored).objects == settings.objects
    smaller = load_settings(assignments=[f"objects.thing.file={tmp_path / 'small.stl'}"], base=stored)
    assert body_of(smaller).shape.highest(Pose.at()) == pytest.approx(0.04)


def test_a_mesh_is_split_once_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("a.stl", "b.stl"):
        cup().export(tmp_path / name)
    first = load(tmp_path, file="a.stl", mass=0.1)
    monkeypatch.setattr(splitting, "_split", None)
    assert body_of(load(tmp_path, file="b.stl", mass=0.1)).parts == body_of(first).parts


@pytest.mark.parametrize(
    ("thing", "reason"),
    [
        ({"file": "mm.stl", "mass": 0.1}, r"mm.stl: it is 80 m across.*millimetres\? Then give `scale: 0.001`"),
        ({"file": "cup.stl"}, "cup.stl has no mass: give `mass`"),
        ({"file": "light.urdf"}, "light.urdf has no mass"),
        ({"file": "lost.urdf"}, "lost.urdf: the collision mesh package://parts/meshes/cup.stl .* does not exist"),
        ({"file": "lost.xml"}, "lost.xml: .*gone.stl"),
        ({"file": "none.stl", "mass": 1}, "none.stl: the file does not exist"),
        ({"file": "empty.stl", "mass": 1}, "empty.stl: the file .*(empty|cannot be read)"),
        ({"file": "two.xml"}, "two.xml: .*a file holds one object"),
        ({"file": "cup.stl", "shape": "box", "mass": 1}, "give `file` or `shape`, not both"),
        ({"file": "cup.stl", "mass": 120}, "is that grams"),
        ({"shape": "cilinder", "radius": 0.1, "mass": 1}, "did you mean 'cylinder'"),
        ({"shape": "sphere", "radius": 0.1, "fixed": True}, "give its `start`"),
        ({"file": str(THINGS / "chest.xml"), "joints": {"slid": 0}}, "did you mean 'slide'"),
        ({"file": str(THINGS / "chest.xml"), "joints": {"slide": 1}}, "expected 0 to 0.18"),
    ],
)
def test_what_cannot_serve_is_refused_by_name(tmp_path, thing, reason):
    cup().export(tmp_path / "cup.stl")
    cup(1000).export(tmp_path / "mm.stl")
    (tmp_path / "empty.stl").touch()
    (tmp_path / "lost.urdf").write_text(URDF.format(inertial=PLACEHOLDER))
    (tmp_path / "light.urdf").write_text(
        '<robot><link name="a"><collision><geometry><box size=".1 .1 .1"/></geometry></collision></link></robot>'
    )
    (tmp_path / "lost.xml").write_text(
        '<mujoco><asset><mesh name="m" file="gone.stl"/></asset>'
        '<worldbody><body><geom type="mesh" mesh="m"/></body></worldbody></mujoco>'
    )
    loose = '<body><freejoint/><geom size=".05"/></body>'
    (tmp_path / "two.xml").write_text(f"<mujoco><worldbody>{loose}{loose}</worldbody></mujoco>")
    with pytest.raises(InputError, match=rf"objects.thing.*{reason}"):
        load(tmp_path, **thing)


def test_too_many_objects_are_refused_before_any_is_read():
    with pytest.raises(InputError, match="expected 32 objects at most, received 33"):
        load_settings(base={"objects": {f"a{n}": {"file": "missing.stl"} for n in range(33)}})


def test_a_jointed_object_moves_as_mujoco_has_it(tmp_path):
    text = """<mujoco><worldbody><body name="case" pos="1 2 3"><geom type="box" size=".1 .1 .02"/>
      <body name="post" pos="0 .1 .02" euler="0 0 30"><geom size=".01"/>
        <body name="lid-1" pos=".02 0 .01" euler="10 0 0">
          <joint name="h" axis="1 1 0" pos="0 .01 0" ref="20" range="0 90"/>
          <geom type="box" size=".05 .05 .004"/></body></body></body></worldbody></mujoco>"""
    (tmp_path / "case.xml").write_text(text)
    bodies = bodies_of("thing", load(tmp_path, file="case.xml").objects["thing"])
    assert ([*bodies], [*bodies["thing"].welded]) == (["thing", "thing/lid_1"], ["thing/post"])
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(text))
    data.qpos = 1.0
    mujoco.mj_kinematics(model, data)
    found = bodies["thing/lid_1"].joint.pose(1.0)
    assert found.position == pytest.approx(data.body("lid-1").xpos - (1, 2, 3))
    assert found.rotation.ravel() == pytest.approx(data.body("lid-1").xmat)


@pytest.mark.parametrize("seed", range(6))
def test_the_solids_contain_a_shape_and_its_lowest_point_is_exact(seed):
    rng = np.random.default_rng(seed)

    def somewhere():
        return {"xyz": rng.uniform(-0.05, 0.05, 3).tolist(), "wxyz": Rotation.random(rng=rng).as_quat().tolist()}

    clouds = [rng.normal(rng.uniform(-0.05, 0.05, 3), rng.uniform(0.005, 0.03, 3), (20, 3)) for _ in range(4)]
    cylinder = Geom(shape="cylinder", radius=rng.uniform(0.005, 0.05), length=0.08, **somewhere())
    shape = Compound([*map(Geom.hull_of, clouds), cylinder, Geom(shape="box", size=(0.02, 0.05, 0.1), **somewhere())])
    points, pose = shape.dense[0], Pose.from_wxyz(**somewhere())
    for solids in (shape.solids, shape.bounds):
        assert solids.distance(points).max() < 1e-6
    assert abs(shape.depths(points).max(axis=1)).max() < 1e-3
    assert shape.lowest(pose) == pytest.approx(pose.apply(points)[:, 2].min(), abs=1e-6)


def test_an_object_rests_on_the_floor_of_a_bin_and_not_on_its_rim_or_on_what_it_holds():
    bin_ = Shape(name="bin", xyz=(0, 0, 0), file=str(THINGS / "bin.xml")).compound
    die = Shape(name="die", xyz=(0, 0, 0), shape="box", size=(0.03,) * 3).compound
    assert gap_below(die, Pose.at((0.1, 0, 0.031)), [("bin", bin_, Pose.at(), False)]) == (pytest.approx(0.01), "bin")
    assert gap_below(die, Pose.at((0.3, 0, 0.031)), [("bin", bin_, Pose.at(), False)]) == (pytest.approx(0.016), "")
    assert gap_below(bin_, Pose.at(), [("die", die, Pose.at((0, 0, 0.021)), False)]) == (pytest.approx(0), "")
