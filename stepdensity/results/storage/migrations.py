"""From each earlier format to the next."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stepdensity.data import Recording, Tally
from stepdensity.data.recording.atoms import Atoms
from stepdensity.data.recording.circle import join_ends
from stepdensity.data.recording.rounding import find_grid, join_near_ties, stated_grid
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.data.recording.weights import in_effective_units
from stepdensity.inference.groups import model_group
from stepdensity.models import (
    Candidate,
    Likelihood,
    Observations,
    Partition,
    Prior,
    SimpleRandomDensity,
)
from stepdensity.results.storage.schema import Groups, read_tally, to_groups


def _from_version_1(groups: Groups) -> Groups:
    groups, tally = _with_model(groups), None
    if "tally" in groups:  # with one scale for all the weights
        norm, weights = json.loads(groups["tally"].facts)["weight_norm"], groups["tally"]["weights"]
        scale = norm * (norm / float(weights.sum())) if norm else 1.0
        groups["tally"] = groups["tally"].assign(scales=0 * weights + scale)
        tally = read_tally(groups["tally"]) if groups["recipe"].prior == "automatic" else None
    recording = replace(_recording(groups), first_format=True)
    if tally and recording.observations and not tally.buckets.counts.size:
        recording = _with_sample(recording, recording.observations.step, tally)
    return {key: group for key, group in groups.items() if key != "reading"} | to_groups(
        recording, None
    )


def _recording(groups: Groups) -> Recording:
    old = groups["reading"]
    facts, values = json.loads(old.attrs["facts"]), old["atom"].values
    atoms = Atoms(values, old["atom_counts"].values, np.ones(values.size))
    recording = Recording(None, facts["n"], atoms, notes=tuple(facts["notes"]), name=facts["name"])
    if "counts" not in old:
        return recording
    lower, upper, counts = (old[name].values for name in ("lower", "upper", "counts"))
    low, high = old["support"].values.tolist()
    observations = Observations(lower, upper, counts, (low, high), facts["step"], facts["periodic"])
    return replace(
        recording, observations=observations, unresolved=Unresolved.open_ends(lower, upper)
    )


def _with_sample(recording: Recording, step: float, tally: Tally) -> Recording:
    """Version 1 did not keep the recorded values apart from the atoms, but its tally has both."""
    options, cells = tally.options, join_near_ties(in_effective_units(tally))
    taken = np.zeros(cells.counts.size)
    at = ((cells.values[1:] + cells.values[:-1]) / 2).searchsorted(recording.atoms.values)
    taken[at] = np.round(recording.atoms.weights * (cells.counts / cells.weights)[at])
    cells, _ = cells.without(np.minimum(taken, cells.repeats))
    if options.period and options.bounds:
        cells = join_ends(cells, options.bounds, options.breaks)
    grid = stated_grid(cells, step) if step else None
    if grid is None and options.resolution is None and not options.period:
        grid = find_grid(cells)
    if not (grid or (cells.repeats > 1).any()):
        return recording
    return replace(recording, sample=cells, grid=grid)


def _with_model(groups: Groups) -> Groups:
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
