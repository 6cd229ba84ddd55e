"""What a planning step reports of itself."""

from dataclasses import dataclass, field

from prism_core.failures import BAD_POSE


@dataclass(frozen=True)
class Status:
    """What the last step did.

    Attributes:
        done: The job's end condition holds. The planner keeps it so until `stop`.
        failure: Why the job has been given up. The plans brake from then on.
        fault: The same, as soon as it is known. After a fault of force, `failure` waits until the arms have backed off
            and are at rest, so that a loop that ends on it leaves them safe.
        costs: The weighted cost of each of the phase's terms, for the plan sent.
        invalid: Rollouts that diverged, overflowed or made a forbidden contact.
        braking: No rollout was valid, so this plan is a stop.
        step: In a job of steps, the number of the last that has begun, from 1.
    """

    phase: str = ""
    done: bool = False
    failure: str | None = None
    distance_to_go: float = 0.0
    costs: dict[str, float] = field(default_factory=dict)
    invalid: int = 0
    braking: bool = False
    plan_s: float = 0.0
    rollout_s: float = 0.0
    fault: str | None = None
    step: int = 0

    @property
    def settled(self) -> bool:
        """False while the arms back off from a fault: the planner must then be stepped on, even after `stop`."""
        return self.fault is None or self.failure is not None

    @property
    def blind(self) -> bool:
        """Whether the job was given up because a pose cannot be trusted."""
        return (self.failure or "").startswith(BAD_POSE)
