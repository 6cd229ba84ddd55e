"""Shared memory, with a real process that writes to it as fast as it can."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from prism_bridge.arms.shared_memory import NO_STOP, SharedMemory

WRITER = """
import itertools, sys
from prism_bridge.arms.shared_memory import SharedMemory
memory = SharedMemory((6, 7), int(sys.argv[1]))
for number in itertools.count(1):
    memory.states[1].write((number,) * 4)
    memory.troubles[1].write(bytes([65 + number % 26]) * 480)
"""


def read_whole(memory):
    """The number that every word of the state holds."""
    (number,) = set(np.frombuffer(memory.states[1].read().tobytes()))
    assert len(set(memory.troubles[1].read())) <= 1
    return number


@pytest.fixture
def written():
    memory = SharedMemory((6, 7))
    writer = subprocess.Popen([sys.executable, "-c", WRITER, str(memory.descriptor)], pass_fds=[memory.descriptor])
    try:
        while not read_whole(memory):
            assert writer.poll() is None
        yield memory, writer
    finally:
        writer.kill()
        writer.wait()


def test_a_state_is_read_whole_while_its_writer_runs_freezes_and_dies(written):
    memory, writer = written
    seen = set()
    while len(seen) < 2000:
        seen.add(read_whole(memory))
        if len(seen) % 20 == 0:
            writer.send_signal(signal.SIGSTOP)
            read_whole(memory)
            writer.send_signal(signal.SIGCONT)
        assert writer.poll() is None
    writer.kill()
    writer.wait()
    assert read_whole(memory) >= max(seen)


def test_a_write_that_is_cut_off_at_any_byte_leaves_the_last_state():
    memory = SharedMemory((6, 7))
    raw = memory.bridge["state_1"].view(np.uint8)
    for number in (1, 2, 3):
        before = raw.copy()
        memory.states[1].write((number,) * 4)
    after = raw.copy()
    for cut in range(len(raw)):
        for first, second in ((after, before), (before, after)):  # stores may be seen in either order
            raw[:] = np.concatenate([first[:cut], second[cut:]])
            assert read_whole(memory) == (3 if (raw == after).all() else 2)


def test_the_first_reason_for_a_stop_stays_until_the_arm_is_forgotten():
    memory = SharedMemory((6, 7))
    assert (memory.stop_tick, memory.measured(5).ages.tolist()) == (NO_STOP, [5, 5])
    memory.states[1].write((7, 1, 1, 1))
    memory.call_stop(1, "first")
    memory.call_stop(1, "second")
    assert (memory.troubles[1].read(), memory.stop_tick < NO_STOP) == (b"first", True)
    memory.forget_arm(1)
    assert (memory.troubles[1].read(), read_whole(memory)) == (b"", 0)


def test_arms_with_different_joint_counts_are_each_carried_forward_by_their_own_age():
    memory = SharedMemory((7, 6))
    memory.states[0].write((9.9, np.arange(7), 1, 3))
    memory.states[1].write((9.8, np.arange(6), -1, 4))
    ages, position, _, wrenches = SharedMemory((7, 6), memory.descriptor).measured(10)
    assert (ages, wrenches.tolist()) == (pytest.approx([0.1, 0.2]), [[3] * 6, [4] * 6])
    assert position == pytest.approx([*(np.arange(7) + 0.1), *(np.arange(6) - 0.2)])
    assert memory.measured(10, [1]).position == pytest.approx(position[7:])
