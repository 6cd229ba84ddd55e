"""Predictive sampling, the simplest update rule: try smooth noise around the best plan so far."""

import jax

from prism_planner.optimize.noise import bumps


class Rule:
    def __init__(self, samples, noise=0.05):
        self.batches, self.noise = (samples,), noise  # one stage

    def initial(self):
        return ()  # it remembers nothing: the planner keeps the best plan

    def shift(self, state, periods):
        return state

    def propose(self, stage, state, best, free, key):
        return best + self.noise * jax.random.normal(key, (self.batches[0], len(best), 3)) @ bumps(free, 3)

    def update(self, stage, state, scored):
        return state
