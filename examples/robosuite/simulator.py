"""robosuite, as a robot at the end of a pipe. It runs in robosuite's own environment, and knows nothing of PRISM.

Its first line of JSON describes the cell. Then it answers each line of commands with a line of sensor readings.
"""

import json
import sys
from pathlib import Path

import imageio.v2 as imageio
import mujoco
import numpy as np
import robosuite
from describe import objects_of, origin_of, settings_of

RATE, GAIN = 100, 2500  # Hz, and 1/s²: with these the arms follow about as late as a real UR's
PADS = {"Robotiq85Gripper": 0.001, "PandaGripper": 0.004}  # half the thickness of each one's pads, m
WIDTH, HEIGHT = 640, 368


class Cell:
    def __init__(self, name: str, robot: str, gripper: str, seed: int, horizon_s: float) -> None:
        arm = robosuite.load_part_controller_config(default_controller="JOINT_POSITION")
        arm |= {"input_type": "absolute", "kp": GAIN, "gripper": {"type": "GRIP"}}
        self.env = robosuite.make(
            name,
            robots=[robot] * 2,
            **({} if name == "TwoArmPegInHole" else {"gripper_types": gripper}),
            controller_configs={"type": "BASIC", "body_parts": {"right": arm}},
            control_freq=RATE,
            horizon=round(horizon_s * RATE),
            seed=seed,
            has_offscreen_renderer=False,
            use_camera_obs=False,
            use_object_obs=False,
        )
        self.env.reset()
        self.model, self.data = self.env.sim.model._model, self.env.sim.data._data
        self._origin, self._objects = origin_of(self.model), objects_of(self.model)
        self._grippers = [each.gripper["right"] for each in self.env.robots]

    def step(self, angles: list[list[float]], closing: list[int]) -> None:
        """One row of `angles` a control period. Each gripper moves one notch: +1 shut, or -1 open."""
        for number, row in enumerate(angles):
            arms = zip(np.split(np.array(row), 2), self._grippers, closing, strict=True)
            self.env.step(np.concatenate([[*q, *[way * (number == 0)] * g.dof] for q, g, way in arms]))

    def readings(self) -> dict:
        data, robots = self.data, self.env.robots
        return {
            "position": [each for robot in robots for each in data.qpos[robot._ref_joint_pos_indexes]],
            "velocity": [each for robot in robots for each in data.qvel[robot._ref_joint_vel_indexes]],
            "wrenches": [self._wrench(index) for index in range(2)],
            "openings": [self._opening(each) for each in self._grippers],
            "objects": {n: [*data.xpos[body] - self._origin, *data.xquat[body]] for n, body in self._objects.items()},
            "success": bool(self.env._check_success()),
        }

    def _wrench(self, index: int) -> list[float]:
        """MuJoCo gives what the wrist puts on the tool, in the sensor's frame."""
        data, prefix = self.data, self._grippers[index].naming_prefix
        flange, sensor = data.body(f"robot{index}_right_hand").xmat, data.site(f"{prefix}ft_frame").xmat
        turn = flange.reshape(3, 3).T @ sensor.reshape(3, 3)
        return [each for kind in ("force", "torque") for each in -turn @ data.sensor(f"{prefix}{kind}_ee").data]

    def _opening(self, gripper) -> float:
        if not gripper.dof:
            return 0.0
        left, right = (self.data.geom(gripper.important_geoms[f"{s}_fingerpad"][0]).xpos for s in ("left", "right"))
        return float(np.linalg.norm(left - right)) - 2 * PADS[type(gripper).__name__]


class Film:
    def __init__(self, file: str, cell: Cell) -> None:
        self._data, self._renderer = cell.data, mujoco.Renderer(cell.model, HEIGHT, WIDTH)
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._options.geomgroup[0], self._options.sitegroup[:] = 0, 0  # collision shapes and markers
        self._camera.lookat, self._camera.distance = (0, 0, 1.05), 2.0
        self._camera.azimuth, self._camera.elevation = 170, -22
        self.writer = imageio.get_writer(file, **({"duration": 50} if file.lower().endswith(".gif") else {"fps": 20}))

    def add_frame(self) -> None:
        self._renderer.update_scene(self._data, self._camera, self._options)
        self.writer.append_data(self._renderer.render())


def serve(folder: str, video: str | None, **scene) -> None:
    cell = Cell(**scene)
    film = video and Film(video, cell)
    print(json.dumps(settings_of(cell.env, Path(folder))), json.dumps(cell.readings()), sep="\n", flush=True)
    for line in sys.stdin:
        cell.step(**json.loads(line))
        print(json.dumps(cell.readings()), flush=True)
        if film:
            film.add_frame()
    if film:
        film.writer.close()


if __name__ == "__main__":
    serve(**json.loads(sys.argv[1]))
