"""UR controllers and their grippers, speaking the wire protocols over a MuJoCo plant."""
