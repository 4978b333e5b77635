"""The front door: `fit_conditional`."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from stepdensity.conditional.inference.checks import cautions
from stepdensity.conditional.inference.sampling import Joint, draw
from stepdensity.conditional.inference.search import approximate
from stepdensity.conditional.model.covariates import as_frame, describe, encode
from stepdensity.conditional.model.design import SHARED, Design
from stepdensity.conditional.model.response import Response
from stepdensity.conditional.model.table import Cells, Rows
from stepdensity.conditional.results.fit import ConditionalFit
from stepdensity.conditional.results.storage import with_model
from stepdensity.data.counting.values import as_column, floats, name_of
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats, Seed
from stepdensity.progress import progress
from stepdensity.threads import one_blas_thread

MIN_ROWS = 10


def fit_conditional(
    y: Any,
    given: Any,
    *,
    bounds: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    atoms: Iterable[float] | float | None = None,
    period: Mapping[str, float] | float | None = None,
    method: Literal["nuts", "laplace"] = "nuts",
    seed: Seed = None,
    progressbar: bool | None = None,
    name: str | None = None,
) -> ConditionalFit:
    """Estimate how the distribution of `y` depends on numbers and groups, with its uncertainty.

    Its location, spread and shape may each change smoothly with a number, differ by group, or not
    change at all; the evidence decides. Groups share strength.

    Parameters
    ----------
    y : array_like
        The response. Its rounding, its atoms and a bound at zero are found from the whole column.
    given : array_like, Series, DataFrame or mapping of columns
        Matched to `y` by position. Numbers and dates are smooth; text, categories and booleans are
        groups. Rows with anything missing are left out, and counted in the `notes`.
    bounds, resolution, atoms
        Of the response, as for `stepdensity.fit`.
    period : float or mapping, optional
        Of a covariate, such as `{"hour": 24}`; in days for a date.
    method : {"nuts", "laplace"}
        "laplace" draws from the normal approximation that NUTS starts from, unchecked.
    seed, progressbar, name
        As for `stepdensity.fit`.

    Returns
    -------
    ConditionalFit

    Raises
    ------
    ValueError, TypeError
        If the data cannot be fitted as they are. The message gives the cause and the remedy.
    """
    if method not in ("nuts", "laplace"):
        raise ValueError(f"method must be 'nuts' or 'laplace'; got {method!r}")
    with progress("Fitting", enabled=progressbar), one_blas_thread():
        values, frame, notes = _whole_rows(y, given)
        covariates = describe(frame, _periods(period, frame))
        responses = Response.candidates(values, bounds=bounds, resolution=resolution, atoms=atoms)
        design, points = Design(covariates, len(responses[0].atoms)), encode(covariates, frame)
        cells, cell = Cells.of(design, points)
        rows = Rows(values, points, cell)
        found = approximate(rows, cells, responses)
        joint = Joint(
            found.likelihood, found.variances, found.gauge, found.gauge @ found.mean[SHARED]
        )
        run = draw(joint, found.mean, found.root, method, np.random.default_rng(seed))
        notes += _recording_notes(found.likelihood.response) + cautions(found)
        facts = {"n": values.size, "name": name or name_of(y), "notes": notes}
        return ConditionalFit(with_model(run, joint, found.present, rows, **facts))


def _whole_rows(y: Any, given: Any) -> tuple[Floats, pd.DataFrame, list[str]]:
    """Return the rows with nothing missing, and notes on the others."""
    if hasattr(y, "npartitions"):
        raise TypeError("y must be in memory; call .compute() on it first")
    values, frame = floats(as_column(y, "y"), "y"), as_frame(given)
    if len(frame) != values.size or not frame.shape[1]:
        raise DataError(
            f"y has {values.size:,} rows, but the covariates have the shape {frame.shape}; give "
            "one row of covariates for each value"
        )
    labelled = all(isinstance(own, pd.Series | pd.DataFrame) for own in (y, given))
    if labelled and not y.index.equals(given.index) and y.index.isin(given.index).all():
        raise DataError(
            "y and the covariates have their rows in different orders; align them first"
        )
    if np.isinf(values).any():
        raise DataError("y holds infinite values; remove those rows, or make them NaN")
    gaps = [
        ("the response", np.isnan(values)),
        *((k, c.isna().to_numpy()) for k, c in frame.items()),
    ]
    whole, notes = ~np.any([gap for _, gap in gaps], axis=0), []
    if not whole.all():
        causes = ", ".join(f"{name} in {gap.sum():,}" for name, gap in gaps if gap.any())
        notes.append(f"Left out {(~whole).sum():,} of {whole.size:,} rows as missing: {causes}.")
        values, frame = values[whole], frame[whole]
    if values.size < MIN_ROWS:
        raise DataError(f"need at least {MIN_ROWS} rows with nothing missing; got {values.size}")
    return values, frame, notes


def _periods(period: Mapping[str, float] | float | None, frame: pd.DataFrame) -> dict[str, float]:
    if period is None:
        return {}
    if not isinstance(period, Mapping):
        if frame.shape[1] > 1:
            raise DataError("with several covariates, say whose period it is: period={'hour': 24}")
        period = {frame.columns[0]: period}
    if not all(0 < length < np.inf for length in period.values()):
        raise DataError(f"a period must be positive and finite; got {dict(period)}")
    return {str(name): float(length) for name, length in period.items()}


def _recording_notes(response: Response) -> list[str]:
    notes = []
    if response.step:
        notes.append(f"The response is taken as rounded to steps of {response.step:g}.")
    if response.atoms:
        atoms = ", ".join(f"{atom:.12g}" for atom in response.atoms)
        notes.append(f"The response has atoms, whose probabilities may change too: {atoms}.")
    if np.isfinite([response.low, response.high]).any():
        notes.append(f"The density lies between {response.low:.12g} and {response.high:.12g}.")
    return notes
