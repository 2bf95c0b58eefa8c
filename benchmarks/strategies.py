"""Compares the search strategies, with default settings, on standard objectives.

Prints the median of the best value over the seeds, and on how many seeds it beat random search.
"""

import argparse

import numpy as np
import optuna

from jaxdl import search

STRATEGIES = ("random", "genetic", "annealing", "controller", "TPE")


def continuous(formula, size, low, high, optimum=0):
    """Each seed moves the optimum, so that no strategy gains from favouring the centre."""

    def make(rng):
        shift = rng.uniform(low / 2, high / 2, size) - optimum
        return lambda x: formula(x - shift)

    return [search.Uniform(low, high)] * size, make


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum()


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def ackley(x):
    funnel, ripples = np.sqrt((x**2).mean()), np.cos(2 * np.pi * x).mean()
    return 20 + np.e - 20 * np.exp(-0.2 * funnel) - np.exp(ripples)


def hamming(rng):
    target = rng.integers(0, 5, 16)
    return lambda x: (x != target).sum()


def nk_landscape(rng):
    """Each of 24 bits costs a random amount that depends on it and on the next two."""
    table = rng.random((24, 2, 2, 2))
    return lambda x: table[range(24), x, np.roll(x, -1), np.roll(x, -2)].mean()


def eight_queens(_):
    i, j = np.triu_indices(8, 1)
    return lambda x: ((x[i] == x[j]) | (abs(x[i] - x[j]) == j - i)).sum()


OBJECTIVES = {
    "Sphere, 8 floats": continuous(lambda x: (x**2).sum(), 8, -5, 5),
    "Rosenbrock, 4 floats": continuous(rosenbrock, 4, -2, 2, optimum=1),
    "Rastrigin, 6 floats": continuous(rastrigin, 6, -5.12, 5.12),
    "Ackley, 6 floats": continuous(ackley, 6, -32, 32),
    "Hamming, 16 choices of 5": ([search.Choice(range(5))] * 16, hamming),
    "NK landscape, 24 bits": ([search.Choice([0, 1])] * 24, nk_landscape),
    "Eight queens, 8 integers": ([search.IntRange(0, 7)] * 8, eight_queens),
}


def best_value(objective, strategy, seed, trials):
    dimensions, make = OBJECTIVES[objective]
    f = make(np.random.default_rng([seed, 1]))
    return search.minimize(
        lambda params: f(np.array(list(params.values()))),
        {f"x{i}": dimension for i, dimension in enumerate(dimensions)},
        strategy=optuna.samplers.TPESampler(seed=seed) if strategy == "TPE" else strategy,
        trials=trials,
        seed=seed,
        verbose=False,
    ).best.value


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.strategies", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=400)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print(f"| Objective | {' | '.join(STRATEGIES)} |\n|---|{'--:|' * len(STRATEGIES)}")
    for name in OBJECTIVES:
        random, *others = (
            np.array([best_value(name, each, seed, args.trials) for seed in range(args.seeds)])
            for each in STRATEGIES
        )
        cells = [f"{np.median(values):.3g} ({(values < random).sum()})" for values in others]
        print(f"| {name} | {np.median(random):.3g} | {' | '.join(cells)} |", flush=True)
