"""The groups of a result, as ArviZ labels them. Their names are part of the saved format."""

from typing import Any

import numpy as np
import xarray as xr

from stepdensity.errors import DataError
from stepdensity.models import Candidate, Likelihood, Partition, Prior, SimpleRandomDensity
from stepdensity.models.arrays import Floats, Indices, bin_labels
from stepdensity.models.likelihood import Intervals, Kernels
from stepdensity.models.mode import find_mode

_LOOSE = 1e6  # a level variance
_ROWS: dict[Any, dict[str, tuple[str, Any]]] = {
    Intervals: {
        "first": ("interval_first_bin", "interval"),
        "last": ("interval_last_bin", "interval"),
        "head": ("interval_first_share", "interval"),
        "tail": ("interval_last_share", "interval"),
        "counts": ("interval_count", "interval"),
    },
    Kernels: {
        "weights": ("kernel_weight", ("kernel", "bin")),
        "counts": ("kernel_count", "kernel"),
    },
}


def draws_tree(heights: Floats, picks: Indices, stats: xr.Dataset | None = None) -> xr.DataTree:
    """Label draws of the heights, and the candidate behind each."""
    dims = "chain", "draw", "bin"
    posterior = xr.Dataset(
        {"heights": (dims, heights)}, dict(zip(dims, map(np.arange, heights.shape), strict=True))
    )
    stats = xr.Dataset(coords=posterior.drop_dims("bin").coords) if stats is None else stats
    groups = {"posterior": posterior, "sample_stats": stats.assign(candidate=(dims[:2], picks))}
    return xr.DataTree.from_dict(groups)


def with_prior(run: xr.DataTree, prior: Prior) -> xr.DataTree:
    """Add `observed_data`, `constant_data`, `candidates` and `model` to a `draws_tree`."""
    groups = {name: group.to_dataset() for name, group in run.children.items()}
    masses = groups["posterior"]["heights"].values.mean(axis=(0, 1)) * prior.partition.widths
    picks = groups["sample_stats"]["candidate"].values.ravel()
    columns = {
        "label": [candidate.label for candidate in prior.candidates],
        "probability": np.bincount(picks, minlength=len(prior.candidates)) / picks.size,
        "log_evidence": [candidate.log_evidence for candidate in prior.candidates],
    }
    counts = {"counts": ("bin", prior.likelihood.expected(masses))}
    labels = {"bin": bin_labels(prior.partition.edges)}
    groups |= {
        "posterior": groups["posterior"].assign_coords(labels),
        "/": xr.Dataset(attrs=run.attrs),
        "observed_data": xr.Dataset(counts, labels),
        "constant_data": xr.Dataset({"edges": ("edge", prior.partition.edges)}),
        "candidates": xr.Dataset({name: ("candidate", values) for name, values in columns.items()}),
        "model": model_group(prior),
    }
    return xr.DataTree.from_dict(groups)


def model_group(prior: Prior) -> xr.Dataset:
    """Return each candidate's m, F, v and weight, and the rows of the likelihood."""
    densities = [candidate.density for candidate in prior.candidates]
    factors = np.zeros((len(densities), *max(density.factor.shape for density in densities)))
    for factor, density in zip(factors, densities, strict=True):
        factor[:, : density.factor.shape[1]] = density.factor
    arrays = {
        "mu": (("candidate", "bin"), [density.mu for density in densities]),
        "factor": (("candidate", "bin", "rank"), factors),
        "level_variance": ("candidate", [density.level_variance for density in densities]),
        "log_weight": ("candidate", [candidate.log_weight for candidate in prior.candidates]),
        "exact_count": ("bin", prior.likelihood.exact),
    }
    for rows in prior.likelihood.rows:
        arrays |= {
            name: (dims, getattr(rows, key)) for key, (name, dims) in _ROWS[type(rows)].items()
        }
    flags = {"pooled": int(prior.pooled), "periodic": int(prior.partition.periodic)}
    return xr.Dataset(arrays, attrs=flags)


def prior_of(idata: xr.DataTree) -> Prior:
    """Invert `with_prior`."""
    group, edges = idata["model"], np.asarray(idata["constant_data/edges"])
    model = {str(name): array.values for name, array in group.data_vars.items()}
    columns = [model[name] for name in ("mu", "factor", "level_variance", "log_weight")]
    columns += [
        np.asarray(idata["candidates"][name]).tolist() for name in ("label", "log_evidence")
    ]
    candidates = [
        Candidate(SimpleRandomDensity(edges, mu, factor=factor, level_variance=variance), *rest)
        for mu, factor, variance, *rest in zip(*columns, strict=True)
    ]
    rows = tuple(
        kind(**{key: model[name] for key, (name, _) in names.items()})
        for kind, names in _ROWS.items()
        if names["counts"][0] in model
    )
    partition = Partition(edges, bool(group.attrs["periodic"]))
    likelihood = Likelihood(model["exact_count"], rows)
    return Prior(partition, candidates, likelihood, bool(group.attrs["pooled"]))


def updated_prior(idata: xr.DataTree) -> SimpleRandomDensity:
    """Return the posterior as Δ(m + Σc, Σ) (Theorem 3.2), for the most probable candidate."""
    if "model" not in idata.children or "atom_masses" in idata["posterior"]:
        raise DataError(
            "only a fit with a known prior and no atoms is a simple random density; to add data "
            "to any other, call its update"
        )
    prior = prior_of(idata)
    if prior.likelihood.rows:
        raise DataError(
            "Theorem 3.2 needs each value's bin, but some of these are known only more roughly; "
            "to add data to the fit, call its update"
        )
    best = prior.candidates[int(np.asarray(idata["candidates/probability"]).argmax())].density
    mu, factor, variance = best.mu, best.factor, best.level_variance
    if variance >= _LOOSE:
        # m* holds v n, which would leave no digits for the shape. Under a loose level, constants
        # can be taken from m and F until the level hardly varies, and then a small v is loose too.
        mode = find_mode(best, prior.likelihood)
        masses, variance = np.exp(mode.log_masses), 10.0
        factor = factor - masses @ factor
        mu = mode.log_masses - np.log(best.widths) - factor @ mode.coefficients
    density = SimpleRandomDensity(best.edges, mu, factor=factor, level_variance=variance)
    return density.update(prior.likelihood.exact)
