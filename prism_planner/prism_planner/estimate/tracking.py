"""How late each arm follows its commands, and whether it follows them at all."""

from collections import deque

import numpy as np

from prism_core.plan import Plan
from prism_core.pose import Array, Floats
from prism_core.robot.robot import Robot
from prism_core.spline import MAX_DELAY, TICK

PRIOR = 1e-4  # (rad/s)² of changes in speed, which is what the guess of no delay counts for
MEMORY = 0.99  # a cycle
WINDOW, MAX_SLIP = 1.0, 0.03  # s, and rad by which a joint may stray from its command within that time
MAX_BEND = 0.01  # rad


class Tracking:
    """An arm that is d late stands −d v + d² a / 2 from its command. A least-squares fit of that gives d.

    The fit is to changes from cycle to cycle, so that a steady offset plays no part.

    Attributes:
        delays: (arms,) s.
        bend: (joints,) how far the load between coupled arms has moved each joint from its command, rad.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, self.delays, self.bend = robot, np.zeros(len(robot.arms)), np.zeros(robot.joints)
        self._unloaded: Floats = np.zeros(robot.joints)
        self._moments = np.array([self.delays, self.delays + PRIOR])
        self._recent: deque[tuple[float, Floats]] = deque()
        self._followed: Plan | None = None

    def restart(self) -> None:
        """The arms may have been moved by hand."""
        self._recent.clear()

    def update(self, running: Plan, time: float, angles: Floats, coupled: Array | bool) -> str | None:
        """Names a joint that does not follow the running plan. A `coupled` arm teaches nothing of its delay."""
        commanded, (velocity, soon), recent = (
            running.position(time),
            running.velocity([time, time + TICK]),
            self._recent,
        )
        sample = np.array([angles - commanded, velocity, (soon - velocity) / TICK])
        if self._followed and abs(self._followed.position(time) - commanded).max() > MAX_SLIP:
            self.restart()  # the plan has been moved to where the arms stand
        self._followed = running
        while recent and not time - WINDOW <= recent[0][0] < time:
            recent.popleft()
        coupled = np.resize(coupled, len(self.delays))
        if recent:
            error, speed, acceleration = self._robot.by_arm(sample - recent[-1][1])
            speed = speed * ~coupled[:, None]
            lag = self.delays[:, None] ** 2 / 2 * acceleration - error
            self._moments *= np.where(abs(speed).max(axis=1) > 0.005, MEMORY, 1)
            self._moments += (lag * speed).sum(axis=1), (speed**2).sum(axis=1)
            self.delays = np.clip(self._moments[0] / self._moments[1], 0, MAX_DELAY)
        self._unloaded = np.where(coupled[self._robot.arm_of] & bool(recent), self._unloaded, self._unexplained(sample))
        self.bend = np.clip(self._unexplained(sample) - self._unloaded, -MAX_BEND, MAX_BEND)
        recent.append((time, sample))

        slip = abs(self._unexplained(sample - recent[0][1]))
        if slip.max() <= MAX_SLIP:
            return None
        joint = self._robot.joint_names[slip.argmax()]
        return f"{joint} has strayed {slip.max():.3f} rad from its command: is the speed slider at 100%?"

    def _unexplained(self, sample: Floats) -> Floats:
        """(joints,) the error that the delay leaves, from error, velocity and acceleration (3, joints)."""
        delays = self.delays[self._robot.arm_of]
        return sample[0] + delays * sample[1] - delays**2 / 2 * sample[2]
