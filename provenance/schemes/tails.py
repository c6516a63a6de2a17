"""Exact upper tails, so that a p-value leans on no normal or saddlepoint approximation."""

import math

import numpy as np

_SMALLEST_P = 1e-300


def binomial_tail(successes: int, trials: int, chance: float) -> float:
    """The chance of at least this many successes."""
    counts = np.arange(1, trials + 1)
    log_ratios = np.log((trials - counts + 1) / counts * chance / (1 - chance))
    log_masses = trials * math.log1p(-chance) + np.concatenate(([0.0], np.cumsum(log_ratios)))
    return bounded(float(np.exp(log_masses[successes:]).sum()))


def binomial_z(successes: int, trials: int, chance: float) -> float:
    return (successes - trials * chance) / math.sqrt(max(trials, 1) * chance * (1 - chance))


def gamma_tails(total: float, terms: int) -> tuple[float, float]:
    """The chances that this many standard exponentials sum to at most, and at least, the total."""
    if not terms or total <= 0:
        return 1.0, 1.0
    counts = np.arange(1, int(2 * max(total, terms)) + 100)
    poisson = np.exp(np.concatenate(([0.0], np.cumsum(np.log(total / counts)))) - total)
    return bounded(float(poisson[terms:].sum())), bounded(float(poisson[:terms].sum()))


def normal_tail(z_score: float) -> float:
    """Only the screen makes do with this."""
    return bounded(math.erfc(z_score / math.sqrt(2)) / 2)


def bounded(p_value: float) -> float:
    return min(1.0, max(p_value, _SMALLEST_P))


def lattice_tail(terms: np.ndarray, total: int) -> float:
    """The chance of at least this sum, drawing one whole number evenly from each row."""
    masses, least = np.ones(1), terms.min(axis=1)
    for row in terms - least[:, None]:
        masses = np.convolve(masses, np.bincount(row) / len(row))
    return bounded(float(masses[max(total - least.sum(), 0) :].sum()))
