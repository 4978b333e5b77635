"""From each earlier format to the next."""

import json
from collections.abc import Callable

import numpy as np

from stepdensity.inference.groups import model_group
from stepdensity.models import Candidate, Likelihood, Partition, Prior, SimpleRandomDensity
from stepdensity.results.storage.schema import Groups


def _from_version_1(groups: Groups) -> Groups:
    """Version 1 held the posterior in whitened coordinates, and not the prior behind it."""
    if "constant_data" not in groups:  # the data were all atoms
        return groups
    old = {str(name): array.values for name, array in groups["constant_data"].items()}
    periodic = json.loads(groups["reading"].attrs["facts"])["periodic"]
    partition, counts = Partition(old["edges"], periodic), groups["observed_data"]["counts"].values
    pools = [np.flatnonzero(pool) for pool in old["pools"].T if pool.sum() > 1]
    if old["in_cells"].size:
        cells = (groups["reading"][name].values for name in ("lower", "upper", "counts"))
        likelihood = Likelihood.of_intervals(partition, *cells)
    else:
        ends = [(*old["edges"][[bins[0], bins[-1] + 1]], counts[bins].sum()) for bins in pools]
        alone = np.where(old["pools"] @ old["pools"].sum(axis=0) > 1, 0, counts)
        likelihood = Likelihood(alone) + Likelihood.of_intervals(
            partition, *np.reshape(ends, (-1, 3)).T
        )

    basis = old["basis"] + (old["detail"] if pools else 0)
    by_candidate, candidates = np.split(basis, old["tilt"].size, axis=1), []
    for j, log_masses in enumerate(old["log_masses"]):
        precision, variance = 1 - 2 * old["slack"][:, j], 1 / old["level_precision"][j]
        factor = (by_candidate[j].T + old["level_slope"][:, j]) / np.sqrt(precision.clip(1e-14))
        # The gradient is zero at the mode, which gives its coefficients and then m.
        masses, level = np.exp(log_masses), (old["tilt"][j] - likelihood.n) * variance
        coefficients = (likelihood.score(masses) - old["tilt"][j] * masses) @ factor
        log_heights = log_masses - np.log(partition.widths)
        mu = log_heights + level - factor @ coefficients
        density = SimpleRandomDensity(old["edges"], mu, factor=factor, level_variance=variance)
        log_prior = coefficients @ coefficients + level**2 / variance + np.log(2 * np.pi * variance)
        laplace = (
            likelihood.log(log_heights, masses)
            + (np.log(precision.clip(1e-14)).sum() - log_prior) / 2
        )
        weighted = old["offset"][j] + np.log(masses @ old["overlaps"] + 1e-300) @ old["in_cells"]
        candidates.append(Candidate(density, weighted - laplace))
    return groups | {"model": model_group(Prior(partition, candidates, likelihood, bool(pools)))}


MIGRATIONS: dict[int, Callable[[Groups], Groups]] = {1: _from_version_1}
