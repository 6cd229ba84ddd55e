"""Distances between things that must not touch."""
