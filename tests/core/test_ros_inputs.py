"""Transforms, joint states and clouds, as a lab's nodes send them."""

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState, PointCloud2, PointField
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from prism_core import frame_tree, ros_names
from prism_core.errors import InputError
from prism_core.frame_tree import FrameTree
from prism_core.joint_reader import JointReader
from prism_core.point_cloud import KEPT, read_points
from prism_core.pose import Pose
from prism_core.settings import Settings


def at(seconds):
    return Time(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


def send(tree, parent, child, pose, seconds=None):
    transform = ros_names.write_transform(pose, TransformStamped(), parent, child, at(seconds or 0))
    tree.take(TFMessage(transforms=[transform]), static=seconds is None)


@pytest.mark.parametrize("seed", range(10))
def test_any_frame_of_a_tree_is_found_from_whichever_the_settings_place(seed):
    rng = np.random.default_rng(seed)
    poses = [Pose(rng.uniform(-2, 2, 3), Rotation.random(rng=rng).as_matrix()) for _ in range(12)]
    placed = rng.integers(12)
    frames = {f"/f{placed}": {"xyz": poses[placed].position.tolist(), "wxyz": poses[placed].wxyz.tolist()}}
    tree = FrameTree(Settings.model_validate({"frames": frames}))
    for child in rng.permutation(range(1, 12)):
        parent = rng.integers(child)
        send(tree, f"f{parent}", f"/f{child}", poses[parent].inverse() @ poses[child], rng.choice([None, 5.0]))
    for number, pose in enumerate(poses):
        found = tree.pose(f"f{number}", 5.05, 0.1)
        assert found.distance(pose) + found.angle(pose) < 1e-5


def test_a_moving_frame_is_taken_at_the_stamp_and_named_when_it_is_stale_missing_or_damaged():
    tree = FrameTree(Settings())
    send(tree, "world", "cell", Pose.at((1, 0, 0)))
    for seconds in (10.0, 10.2, 10.1):
        send(tree, "world", "cart", Pose.at((1, seconds - 10, 0)), seconds)
    assert tree.pose("cart", 10.15, 0.1).position == pytest.approx((0, 0.15, 0))
    assert tree.pose("cart", 0, 0.1).position == pytest.approx((0, 0.2, 0))
    assert tree.newest("cart") == pytest.approx(10.2)
    with pytest.raises(InputError, match=r"from 'world' to 'cart' is 0\.80 s old"):
        tree.pose("cart", 11, 0.1)
    send(tree, "odom", "lens", Pose.at())
    with pytest.raises(InputError, match="'lens', whose tree ends at 'odom'"):
        tree.pose("lens", 10, 0.1)
    send(tree, "world", "cart", Pose.at((1, 7, 0)), 2.0)  # as when a bag begins anew
    assert tree.pose("cart", 0, 0.1).position == pytest.approx((0, 7, 0))
    send(tree, "world", "cart", Pose.at((np.nan, 0, 0)), 2.1)
    with pytest.raises(InputError, match="to 'cart': expected a finite"):
        tree.pose("cart", 2.1, 0.1)


def test_a_loop_of_frames_is_refused_and_new_names_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(frame_tree, "MOST_FRAMES", 20)
    tree = FrameTree(Settings())
    send(tree, "a", "b", Pose.at())
    send(tree, "b", "a", Pose.at())
    with pytest.raises(InputError, match="received 'a'"):
        tree.pose("a", 0, 1)
    for number in range(1, 100):
        send(tree, "cell", f"blob_{number}", Pose.at(), float(number))
    assert [tree.has_parent(name) for name in ("a", "blob_50", "blob_99")] == [True, False, True]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("bare", "full", "taken"), [(0.0, 0.7, 0.7), (0.7, np.nan, 0.7)])
def test_a_joint_that_comes_twice_is_taken_under_its_full_name(order, bare, full, taken):
    reader, accept = JointReader(["left_pan"]), {"pan": "left_pan", "left_pan": "left_pan"}
    reader.take(JointState(name=[*accept][::order], position=[bare, full][::order], velocity=[0.0, 0.0]), accept)
    assert reader.read()[1] == [taken]


@pytest.mark.parametrize("velocity", [[], [np.nan]])
def test_a_missing_velocity_comes_from_the_positions(velocity):
    reader = JointReader(["pan"])
    for tick in range(50):
        position = round(0.3 * 0.002 * tick, 4)  # in an encoder's steps
        reader.take(
            JointState(header=Header(stamp=at(1 + 0.002 * tick)), name=["pan"], position=[position], velocity=velocity)
        )
        assert reader.missing() == ["pan"] * (tick == 0)
    assert reader.read()[2] == pytest.approx([0.3], abs=0.01)


def cloud_of(points, kind="<f4", offsets=(0, 4, 8), step=12, padding=0):
    rows, columns, _ = points.shape
    names, formats = ["x", "y", "z"], [kind] * 3
    records = np.zeros((rows, columns), {"names": names, "formats": formats, "offsets": offsets, "itemsize": step})
    for axis, name in enumerate(names):
        records[name] = points[..., axis]
    datatype = PointField.FLOAT32 if kind[-1] == "4" else PointField.FLOAT64
    fields = [
        PointField(name=n, offset=int(o), datatype=datatype, count=1) for n, o in zip(names, offsets, strict=True)
    ]
    return PointCloud2(
        height=rows,
        width=columns,
        fields=[PointField(name="rgb", offset=step - 4, datatype=PointField.UINT32, count=1), *fields],
        is_bigendian=kind[0] == ">",
        point_step=step,
        row_step=columns * step + padding,
        data=b"".join(row.tobytes() + b"\xff" * padding for row in records),
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_cloud_is_read_whatever_its_layout(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-2, 2, (rng.integers(1, 5), 7, 3)).astype(np.float32)
    points[0, 2] = np.nan
    layout = str(rng.choice(["<f4", ">f4", "<f8"])), rng.permutation([1, 9, 20]), int(rng.integers(32, 40))
    np.testing.assert_array_equal(read_points(cloud_of(points, *layout, int(rng.integers(9)))), points.reshape(-1, 3))


def test_a_large_cloud_is_thinned_and_a_damaged_one_is_refused():
    for shape in (720, 1280), (1, 500_000):
        assert KEPT / 2 < len(read_points(cloud_of(np.ones((*shape, 3))))) <= KEPT
    cloud = cloud_of(np.ones((2, 4, 3)))
    cloud.height = 3
    with pytest.raises(InputError, match="96 bytes are too few"):
        read_points(cloud)
    cloud.height = 10**7
    with pytest.raises(InputError, match="is the most"):
        read_points(cloud)
    cloud.fields.pop()
    with pytest.raises(InputError, match="expected the fields x, y and z"):
        read_points(cloud)
