"""The memory, with a real process that writes to it as fast as it can."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from prism_bridge.arms.shared_memory import NO_STOP, SharedMemory

WRITER = """
import itertools, sys
import numpy as np
from prism_bridge.arms.shared_memory import SharedMemory
memory = SharedMemory(int(sys.argv[1]))
for number in itertools.count(1):
    memory.states[1].write((number, *np.full((3, 6), number)))
    memory.troubles[1].write(bytes([65 + number % 26]) * 480)
"""


def read_whole(memory):
    """The number that every word of the state holds."""
    (number,) = set(memory.both_states()[1:].view(float))
    assert len(set(memory.troubles[1].read())) <= 1
    return number


@pytest.fixture
def written():
    memory = SharedMemory()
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
    memory = SharedMemory()
    memory = memory.arms["state"][1].view(np.uint8)
    for number in (1, 2, 3):
        before = memory.copy()
        memory.states[1].write((number, *np.full((3, 6), number)))
    after = memory.copy()
    for cut in range(len(memory)):
        for first, second in ((after, before), (before, after)):  # stores may be seen in either order
            memory[:] = np.concatenate([first[:cut], second[cut:]])
            assert read_whole(memory) == (3 if (memory == after).all() else 2)


def test_the_first_reason_for_a_stop_stays_until_the_arm_is_forgotten():
    memory = SharedMemory()
    assert (memory.stop_tick, memory.both_states()["measured"].any()) == (NO_STOP, False)
    memory.states[1].write((7, *np.ones((3, 6))))
    memory.call_stop(1, "first")
    memory.call_stop(1, "second")
    assert (memory.troubles[1].read(), memory.stop_tick < NO_STOP) == (b"first", True)
    memory.forget_arm(1)
    assert (memory.troubles[1].read(), read_whole(memory)) == (b"", 0)
