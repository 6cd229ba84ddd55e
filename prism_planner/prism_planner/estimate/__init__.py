"""Turns late and noisy observations into the state that planning starts from."""
