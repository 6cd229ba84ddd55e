"""Trackers as they really are, in real ROS messages. Ours is the clock of `arrival`."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.time import Time
from tf2_msgs.msg import TFMessage

from prism_core import ros_names
from prism_core.errors import InputError
from prism_core.frame_tree import FrameTree
from prism_core.pose import Pose
from prism_core.pose_stream import PoseStream, marker_pose
from prism_core.settings_file import load_settings

TURNED = "frames.world={xyz: [1, 0, 0], rpy_deg: [0, 0, 180]}"


def stream(source="{}"):
    return PoseStream(
        settings := load_settings([], [TURNED, f"objects.payload={source}"]), "payload", FrameTree(settings)
    )


def message(stamp, pose=None, frame="cell"):
    sent = PoseStamped()
    sent.header.frame_id, sent.header.stamp = frame, Time(nanoseconds=round(1e9 * stamp)).to_msg()
    ros_names.write_pose(pose or Pose.at(), sent.pose)
    return sent


def ages(tracker, stamp_at, seconds=120.0, pose_at=lambda time: None):
    """How old each pose seems as it comes, 30 a second, 10 ms after it was taken."""
    found = []
    for time in np.arange(0, seconds, 1 / 30):
        tracker.take(message(1000 + stamp_at(time), pose_at(time)), 1000.01 + time)
        found.append(1000.01 + time - tracker.newest().time)
    return np.array(found)


def test_a_marker_in_a_turned_frame_gives_the_object_in_the_cell():
    tracker = stream("{offset: [0.1, 0, -0.05]}")
    tracker.take(message(1, Pose.at((0.2, 0.3, 0.4), yaw=np.pi / 2), "/world"), 1)
    assert tracker.newest().pose.position == pytest.approx([0.8, -0.4, 0.35])
    assert tracker.newest().pose.angle(Pose.at(yaw=-np.pi / 2)) < 1e-6


def test_positions_alone_need_no_quaternion():
    sent = message(1, Pose.at((0.2, 0.3, 0.4)), "world")
    sent.pose.orientation.w = 0.0
    tracker, strict = stream("{offset: [0, 0, -0.05], position_only: true}"), stream()
    for each in (tracker, strict):
        each.take(sent, 1)
    assert tracker.newest().pose.position == pytest.approx([0.8, -0.3, 0.35])
    with pytest.raises(InputError, match="quaternion"):
        strict.newest()


def test_the_simulated_tracker_is_read_back_exactly():
    settings = load_settings([], [TURNED, "objects.payload={offset: [0.1, 0.2, 0], rpy_deg: [10, -80, 30]}"])
    tracker, pose = (
        PoseStream(settings, "payload", FrameTree(settings)),
        Pose.from_rpy((0.1, 0.2, 0.3), (0.4, 0.5, 0.6)),
    )
    frame, marker = marker_pose(settings, "payload", pose)
    tracker.take(message(1, marker, frame), 1)
    assert tracker.newest().pose.distance(pose) + tracker.newest().pose.angle(pose) < 1e-6


@pytest.mark.parametrize(
    ("source", "stamp_at"),
    [
        ("{}", lambda time: 0.9985 * time),
        ("{}", lambda time: 1.01 * time + 7),
        ("{own_clock: true}", lambda time: 0.999 * time - 900),
        ("{}", lambda time: time // 0.1 * 0.1 + 1e-5 * time),  # stamped in bursts
    ],
    ids=["slow", "fast and ahead", "since boot", "bursts"],
)
def test_poses_stay_fresh_whatever_the_trackers_clock(source, stamp_at):
    found = ages(stream(source), stamp_at)
    assert 0 <= found.min() <= found.max() < 0.12


@pytest.mark.parametrize("source", ["{}", "{own_clock: true}"])
def test_a_growing_backlog_is_not_taken_for_drift(source):
    assert ages(stream(source), lambda time: 0.8 * time, seconds=2)[-1] > 0.35


def test_a_clock_far_behind_is_not_trusted_unasked():
    assert ages(stream(), lambda time: time - 2, seconds=10).min() > 1.9


def test_a_tracker_that_repeats_its_last_pose_goes_stale_until_it_finds_the_body():
    rng = np.random.default_rng(0)
    noisy = [Pose.at(rng.normal(0, 1e-4, 3)) for _ in range(120)]

    def lost_for_a_second(time):
        return noisy[60 if 2 <= time < 3 else round(30 * time)]

    found = ages(stream(), lambda time: time, 4, lost_for_a_second)
    assert max(found[:60].max(), found[91:].max()) < 0.02 < 0.9 < found[89]
    assert ages(stream("{repeats_mean_lost: false}"), lambda time: time, 4, lost_for_a_second).max() < 0.02


def test_a_pose_published_by_hand_may_repeat():
    assert ages(stream(), lambda time: time, 4, lambda time: Pose.at((int(time), 0, 0))).max() < 0.02


@pytest.mark.parametrize("source", ["{}", "{own_clock: true}"])
@pytest.mark.parametrize("lead", [0.5, 3600])
@pytest.mark.parametrize("index", [0, 1, 2, 40])
def test_one_pose_stamped_in_the_future_ages_no_other(source, lead, index):
    found = ages(stream(source), lambda time: time + lead * (round(30 * time) == index), seconds=3)
    assert 0 <= found.min() <= found.max() < 0.06


def test_poses_are_fresh_again_after_a_spell_of_stamps_in_the_future():
    found = ages(stream(), lambda time: time + 100 * (1 < time < 2), seconds=4)
    assert 0 <= found.min() <= found.max() < 0.06


def test_a_backlog_shows_behind_a_clock_that_is_ahead():
    assert ages(stream(), lambda time: 7 + 0.8 * time, seconds=2)[-1] > 0.3


def test_a_frame_is_not_aged_by_a_clock_of_ours_that_was_not_heard_for_a_while():
    settings = load_settings([], ["objects.payload={frame: tag}"])
    tracker = PoseStream(settings, "payload", frames := FrameTree(settings))
    for time in np.arange(1000, 1006, 0.1):
        stamp = Time(nanoseconds=round(1e9 * time)).to_msg()
        moved = ros_names.write_transform(Pose.at((time - 1000, 0, 0)), TransformStamped(), "cell", "tag", stamp)
        frames.take(TFMessage(transforms=[moved]), static=False)
        heard = 1001 if 1001 < time < 1005 else time
        tracker.take_frame(PoseStamped(), heard, time - heard)
    assert tracker.newest().time == pytest.approx(time, abs=0.001)
