"""The capsules of the UR catalogue's arms: the base's, then each link's in its own frame, m."""

from prism_core.robot.model import Capsule

_UR5E = (
    (Capsule((0.0, 0.0, 0.047), (0.0, 0.0, 0.0193), 0.078),),
    (Capsule((0.0, -0.0115, -0.0181), (0.0, -0.0151, 0.0035), 0.0834),),
    (Capsule((-0.417, 0.0, 0.1257), (-0.0159, 0.0, 0.1294), 0.0926),),
    (Capsule((-0.3859, 0.0, 0.0093), (-0.0005, 0.0, 0.0286), 0.067),),
    (
        Capsule((0.0, 0.0003, -0.0482), (0.0, -0.0277, -0.0007), 0.0469),
        Capsule((0.0, 0.0021, -0.0388), (0.0, 0.0204, -0.0026), 0.0483),
    ),
    (Capsule((0.0, -0.021, -0.0094), (0.0, 0.0288, -0.0094), 0.0525),),
    (Capsule((-0.0003, -0.0016, -0.0325), (0.0, 0.0001, -0.0227), 0.042),),
)


def _placeholder(upper_arm: float, forearm: float, width: float) -> tuple[tuple[Capsule, ...], ...]:
    def scaled(capsule: Capsule, length: float) -> Capsule:
        start, end = ((length * x, width * y, width * z) for x, y, z in (capsule.start, capsule.end))
        return Capsule(start, end, width * capsule.radius)

    lengths = (1, 1, upper_arm / 0.425, forearm / 0.3922, 1, 1, 1)
    return tuple(tuple(scaled(c, length) for c in link) for link, length in zip(_UR5E, lengths, strict=True))


CAPSULES = {
    "ur3e": _placeholder(0.24355, 0.2132, 0.85),
    "ur5e": _UR5E,
    "ur10e": _placeholder(0.6127, 0.57155, 1.2),
    "ur16e": _placeholder(0.4784, 0.36, 1.2),
    "ur20": _placeholder(0.862, 0.7287, 1.5),
    "ur30": _placeholder(0.637, 0.5037, 1.5),
}
NESTED = dict.fromkeys(CAPSULES, ((0, 2), (3, 5), (4, 6)))
