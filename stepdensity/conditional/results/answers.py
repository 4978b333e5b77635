"""The questions that a conditional fit answers."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.conditional.model.covariates import Factor, Number, as_frame, encode
from stepdensity.conditional.model.response import Response
from stepdensity.conditional.model.terms import PARTS
from stepdensity.conditional.results import rows, storage
from stepdensity.conditional.results.local import local_fit
from stepdensity.conditional.results.predictive import Block, Predictive
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, Seed
from stepdensity.results import Fit
from stepdensity.results.answers.questions import as_levels, as_points
from stepdensity.results.difference import Difference
from stepdensity.threads import one_blas_thread

CENTILES = 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97
_DEFAULT_POINTS, _MAX_POINTS = 21, 5000


class ConditionalAnswers:
    """The part of `ConditionalFit` that computes."""

    def __init__(self, idata: xr.DataTree) -> None:
        self.idata = idata
        self.joint, facts = storage.model_of(idata)
        self.n, self.name, self.notes = facts["n"], facts["name"], tuple(facts["notes"])
        likelihood = self.joint.likelihood
        self.response, design = likelihood.response, likelihood.cells.design
        self.covariates = design.covariates
        draws = np.asarray(idata["posterior/coefficients"]).reshape(-1, design.size)
        self.predictive = Predictive(
            design, draws, self.joint.variances, likelihood.family, likelihood.cells.centres
        )

    def at(self, value: Any = None, /, **values: Any) -> Fit:
        """Return the distribution at one value of the covariates, with every answer of a `Fit`.

        Give the one covariate's value, a mapping from names to values, or keywords.
        """
        if (value is None) == (not values):
            raise TypeError(f"give a value for each of {self._names}, as one argument or by name")
        if isinstance(value, pd.Series) and value.index.isin(self._names).any():
            value = value.to_dict()
        frame = as_frame(values or value)
        if strays := set(values) - set(self._names):
            raise TypeError(f"the covariates are {self._names}; got {sorted(strays)}")
        point = encode(self.covariates, frame)
        if len(point) != 1 or np.isnan(point).any():
            raise DataError("at takes one value of each covariate; for many, use centiles or ppf")
        return self._at(point)

    def compare(self, a: Any, b: Any) -> Difference:
        """Return the distribution at `a` minus that at `b`, each a value or a mapping of values.

        The draws are paired, so what the two have in common cancels.
        """
        first, second = (
            ", ".join(map(str, own.values() if isinstance(own, Mapping) else [own]))
            for own in (a, b)
        )
        return Difference(self.at(a), self.at(b), (first, second), paired=True)

    def cdf(self, y: ArrayLike, given: Any) -> Any:
        """Return P(Y ≤ y) row by row, which is each row's centile.

        `given` is as in the fit, and a single value or row serves for all. A row with a missing
        covariate gets NaN.
        """
        return self._by_row(rows.cdf, as_points(y, "y"), given)

    def ppf(self, q: ArrayLike, given: Any) -> Any:
        """Return the `q` quantile row by row. The rows lie along the last axis of `q`."""
        return self._by_row(rows.ppf, as_points(q, "q"), given)

    def logpdf(self, y: ArrayLike, given: Any) -> Any:
        """Return the log of the density underneath any rounding, row by row."""
        return self._by_row(rows.logpdf, as_points(y, "y"), given)

    def pdf(self, y: ArrayLike, given: Any) -> Any:
        """Return the exponential of `logpdf`."""
        return np.exp(self.logpdf(y, given))

    def log_score(self, y: ArrayLike, given: Any) -> Any:
        """Return the log probability of recording `y` where it has one, and elsewhere `logpdf`."""
        return self._by_row(rows.log_score, as_points(y, "y"), given)

    def rvs(self, given: Any, *, seed: Seed = None) -> Any:
        """Return a new value for each row: rounded and with atoms, as the data are."""
        size = None if _is_one(given) else len(as_frame(given))
        return self.ppf(np.random.default_rng(seed).random(size), given)

    def centiles(
        self, q: ArrayLike = CENTILES, given: Any = None, *, prob: float = 0.95
    ) -> pd.DataFrame:
        """Return a tidy table of quantiles with intervals: the covariates, q, value, lower, upper.

        By default it covers every group, at 21 values of each number.
        """
        levels = as_levels(q).ravel()
        frame = self._lattice() if given is None else as_frame(given)
        points = encode(self.covariates, frame)
        if np.isnan(points).any() or not len(points):
            raise DataError("centiles needs at least one row, and no missing covariates")
        found = [self._at(point[None]).quantile(levels, prob=prob) for point in points]
        table = frame.iloc[np.repeat(np.arange(len(frame)), levels.size)].reset_index(drop=True)
        columns = dict(zip(("value", "lower", "upper"), np.hstack(found), strict=True))
        return pd.concat(
            [table, pd.DataFrame({"q": np.tile(levels, len(frame)), **columns})], axis=1
        )

    def effects(self) -> pd.DataFrame:
        """Return the probability, from even odds, that each part changes with each covariate.

        For a number, it is that of a straight line or of a curve, whichever is the greater.
        """
        found: dict[tuple[str, str], float] = {}
        terms, present = self.predictive.design.terms, np.asarray(self.idata["model/present"])
        for term, probability in zip(terms, present, strict=True):
            key = " × ".join(self._names[i] for i in term.columns), PARTS[term.channels.start]
            found[key] = max(found.get(key, 0), probability)
        return pd.Series(found).unstack(sort=False)

    @property
    def _names(self) -> list[str]:
        return [own.name for own in self.covariates]

    def _at(self, point: Floats) -> Fit:
        notes = list(self.notes)
        for own, x in zip(self.covariates, point[0], strict=True):
            if isinstance(own, Factor) and x < 0:
                notes.append(f"This {own.name} was not in the data, so it is taken as a new group.")
            elif isinstance(own, Number) and own.beyond(np.array(x)):
                low, high = own.shown(np.array([own.low, own.high]))
                ends = f"{low} to {high}" if own.dates else f"{low:.6g} to {high:.6g}"
                notes.append(
                    f"This {own.name} is beyond the range of the data, {ends}. The answers are an "
                    "extrapolation, and their intervals widen with the distance."
                )
        with one_blas_thread():
            local = self.predictive.local(point)
        chains = self.idata["posterior"].sizes["chain"]
        return local_fit(local, self.response, chains=chains, n=self.n, name=self.name, notes=notes)

    def _by_row(
        self, answer: Callable[[Block, Response, Floats], Floats], values: Floats, given: Any
    ) -> Any:
        points = encode(self.covariates, as_frame(given))
        try:
            values, row = np.broadcast_arrays(
                values, 0 if _is_one(given) else np.arange(len(points))
            )
        except ValueError:
            raise DataError(
                f"got values of shape {values.shape} for {len(points):,} rows of covariates; give "
                "one for each row, or a column such as [[0.1], [0.9]] to have each for all rows"
            ) from None
        flat, found = values.ravel(), np.full(values.size, np.nan)
        with one_blas_thread():
            for block in self.predictive.blocks(points[row.ravel()]):
                found[block.rows] = answer(block, self.response, flat[block.rows])
        return np.where(np.isnan(values), np.nan, found.reshape(values.shape))[()]

    def _lattice(self) -> pd.DataFrame:
        axes = [
            list(own.labels)
            if isinstance(own, Factor)
            else own.shown(np.linspace(own.low, own.high, _DEFAULT_POINTS))
            for own in self.covariates
        ]
        if (size := np.prod([len(axis) for axis in axes], dtype=float)) > _MAX_POINTS:
            raise DataError(
                f"a table of every combination would have {size:,.0f} rows; pass given="
            )
        return pd.MultiIndex.from_product(axes, names=self._names).to_frame(index=False)


def _is_one(given: Any) -> bool:
    """Say whether `given` is a single value, or a mapping of single values."""
    return not any(map(np.ndim, given.values() if isinstance(given, Mapping) else [given]))
