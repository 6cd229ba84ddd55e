"""Plans in, joint velocities out: the bridge node and its drivers."""
