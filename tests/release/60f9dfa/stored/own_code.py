import numpy as np

from shortcutlab.methods import Method


class Halves(Method):
    first: float = 0.5

    def fit(self, bench):
        learner = bench.train(bench.new_learner(), steps=bench.share(self.first))
        return bench.train(learner)


def scaled_bias(by):
    return lambda network: {"bias": by * np.sum(network.head().bias)}
