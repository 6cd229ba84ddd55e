"""The board, with a real process that writes to it as fast as it can."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from prism_bridge.arms.board import NO_STOP, Board

WRITER = """
import itertools, sys
import numpy as np
from prism_bridge.arms.board import Board
board = Board(int(sys.argv[1]))
for number in itertools.count(1):
    board.states[1].write((number, *np.full((3, 6), number)))
    board.troubles[1].write(bytes([65 + number % 26]) * 480)
"""


def read_whole(board):
    """The number that every word of the state holds."""
    (number,) = set(board.both_states()[1:].view(float))
    assert len(set(board.troubles[1].read())) <= 1
    return number


@pytest.fixture
def written():
    board = Board()
    writer = subprocess.Popen([sys.executable, "-c", WRITER, str(board.descriptor)], pass_fds=[board.descriptor])
    try:
        while not read_whole(board):
            assert writer.poll() is None
        yield board, writer
    finally:
        writer.kill()
        writer.wait()


def test_a_state_is_read_whole_while_its_writer_runs_freezes_and_dies(written):
    board, writer = written
    seen = set()
    while len(seen) < 2000:
        seen.add(read_whole(board))
        if len(seen) % 20 == 0:
            writer.send_signal(signal.SIGSTOP)
            read_whole(board)
            writer.send_signal(signal.SIGCONT)
        assert writer.poll() is None
    writer.kill()
    writer.wait()
    assert read_whole(board) >= max(seen)


def test_a_write_that_is_cut_off_at_any_byte_leaves_the_last_state():
    board = Board()
    memory = board.arms["state"][1].view(np.uint8)
    for number in (1, 2, 3):
        before = memory.copy()
        board.states[1].write((number, *np.full((3, 6), number)))
    after = memory.copy()
    for cut in range(len(memory)):
        for first, second in ((after, before), (before, after)):  # stores may be seen in either order
            memory[:] = np.concatenate([first[:cut], second[cut:]])
            assert read_whole(board) == (3 if (memory == after).all() else 2)


def test_the_first_reason_for_a_stop_stays_until_the_arm_is_forgotten():
    board = Board()
    assert (board.stop_tick, board.both_states()["measured"].any()) == (NO_STOP, False)
    board.states[1].write((7, *np.ones((3, 6))))
    board.call_stop(1, "first")
    board.call_stop(1, "second")
    assert (board.troubles[1].read(), board.stop_tick < NO_STOP) == (b"first", True)
    board.forget_arm(1)
    assert (board.troubles[1].read(), read_whole(board)) == (b"", 0)
