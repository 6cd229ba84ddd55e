"""Keeps sampled trajectories within the joint limits."""
