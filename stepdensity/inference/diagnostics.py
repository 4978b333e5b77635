"""Whether a run of MCMC can be trusted: R-hat, effective sample size and divergences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy import fft
from scipy.special import ndtri

from stepdensity.models.arrays import Floats

# The largest R-hat over hundreds of bins passes 1.01 by chance in healthy runs.
MAX_RHAT = 1.03
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.005


@dataclass(frozen=True)
class Diagnostics:
    """Rank-normalised R-hat and bulk ESS for each element of each variable, and divergences.

    Elements that never vary have NaN for both.
    """

    rhat: xr.Dataset
    ess: xr.Dataset
    divergences: int
    chains: int
    draws: int

    @property
    def max_rhat(self) -> float:
        """The largest R-hat."""
        return float(np.nanmax(_flatten(self.rhat), initial=1.0))

    @property
    def min_ess(self) -> float:
        """The smallest bulk effective sample size."""
        ess = _flatten(self.ess)
        return float(self.chains * self.draws if np.isnan(ess).all() else np.nanmin(ess))

    @property
    def attrs(self) -> dict[str, float]:
        """The headline figures, as a run's attributes hold them."""
        return {"max_rhat": self.max_rhat, "min_ess": self.min_ess, "divergences": self.divergences}

    def problems(self, *, min_ess: float | None = None) -> list[str]:
        """Say what is wrong with the run, if anything.

        By default a short run is held to what its length allows: an ESS of a fifth of its draws,
        and an R-hat to match.
        """
        total = self.chains * self.draws
        min_ess = min(MIN_ESS, total / 5) if min_ess is None else min_ess
        max_rhat = 1 + (MAX_RHAT - 1) * max(1, 400 / self.draws)
        found = []
        if self.max_rhat > max_rhat:
            found.append(f"the chains disagree (R-hat {self.max_rhat:.3f}, limit {max_rhat:.3g})")
        if self.min_ess < min_ess:
            found.append(f"too few effective draws (ESS {self.min_ess:.0f}, need {min_ess:.0f})")
        if self.divergences > MAX_DIVERGENT_SHARE * total:
            found.append(f"{self.divergences} of {total} transitions diverged")
        return found


def diagnose(idata: xr.DataTree, var_names: Sequence[str] | None = None) -> Diagnostics:
    """Diagnose the posterior group: `var_names`, or the heights, or else every variable.

    The figures are those of ArviZ's `rhat` and `ess`. Taking all elements at once makes them
    several times faster to get.
    """
    posterior = idata["posterior"].to_dataset()
    names = var_names or (["heights"] if "heights" in posterior else list(map(str, posterior)))
    rhat, ess = xr.Dataset(), xr.Dataset()
    for name in names:
        rhat[name], ess[name] = xr.apply_ufunc(
            _rhat_and_ess,
            posterior[name],
            input_core_dims=[["chain", "draw"]],
            output_core_dims=[[], []],
        )
    stats = idata.children.get("sample_stats", xr.DataTree()).to_dataset()
    divergences = int(stats["diverging"].values.sum()) if "diverging" in stats else 0
    return Diagnostics(rhat, ess, divergences, posterior.sizes["chain"], posterior.sizes["draw"])


def effective_size(chains: Floats) -> Floats:
    """Return the ESS of the mean, by Geyer's initial monotone sequence, for (..., chain, draw).

    ArviZ's gives the same, but changes the warning filters for each element, which threads garble.
    """
    count, length = chains.shape[-2:]
    means, size = chains.mean(axis=-1, keepdims=True), fft.next_fast_len(2 * length, real=True)
    power = (np.abs(fft.rfft(chains - means, size)) ** 2).mean(axis=-2)
    covariance = fft.irfft(power, size)[..., : 2 * max((length - 1) // 2, 1)] / length
    variance = covariance[..., :1] + means.var(axis=-2, ddof=int(count > 1))
    correlation = 1 - (covariance[..., :1] * length / (length - 1) - covariance) / variance
    correlation[..., 0] = 1
    pairs = np.minimum.accumulate(correlation[..., ::2] + correlation[..., 1::2], axis=-1)[..., :-1]
    next_lag = np.take_along_axis(correlation, 2 * (pairs > 0).sum(axis=-1, keepdims=True), axis=-1)
    time = 2 * pairs.clip(0).sum(axis=-1) + next_lag[..., 0].clip(0) - 1
    return count * length / np.maximum(time, 1 / np.log10(count * length))


def _rhat_and_ess(values: Floats) -> tuple[Floats, Floats]:
    *shape, chains, draws = values.shape
    half = draws // 2
    halves = np.stack([values[..., :half], values[..., -half:]], axis=-2)
    pooled = halves.reshape(-1, 2 * chains * half).astype(float, order="C")
    rhat, ess = np.full((2, len(pooled)), np.nan)
    varies = pooled.max(axis=1) - pooled.min(axis=1) > 1e-14 * np.abs(pooled[:, 0])
    if varies.any():
        pooled = pooled[varies]
        bulk, median = _normal_scores(pooled)
        tail, _ = _normal_scores(np.abs(pooled - median))
        with np.errstate(divide="ignore", invalid="ignore"):  # stuck chains have no variance
            split = np.stack([bulk, tail]).reshape(2, -1, 2 * chains, half)
            rhat[varies] = np.fmax(*array_stats.rhat(split, method="identity"))
            ess[varies] = effective_size(split[0])
    return rhat.reshape(shape), ess.reshape(shape)


def _normal_scores(rows: Floats) -> tuple[Floats, Floats]:
    """Return Blom's scores of each row's average ranks, and each row's median."""
    size = rows.shape[1]
    order = np.argsort(rows, axis=1) + size * np.arange(len(rows))[:, None]
    ordered = rows.ravel()[order]
    new_value = np.ones(rows.shape, dtype=bool)
    new_value[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(new_value)
    ties = np.diff(starts, append=rows.size)
    by_twice_rank = ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty(rows.size)
    scores[order.ravel()] = np.repeat(by_twice_rank[2 * (starts % size) + ties - 1], ties)
    return scores.reshape(rows.shape), ordered[:, size // 2 - 1 : size // 2 + 1].mean(1)[:, None]


def _flatten(dataset: xr.Dataset) -> Floats:
    return np.concatenate([variable.values.ravel() for variable in dataset.values()])
