"""Sampling, the update rules, and the search that runs them."""
