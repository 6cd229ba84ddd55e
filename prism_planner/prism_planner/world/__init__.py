"""The cell in MuJoCo: its geometry, the rollout back ends and the simulated plant."""
