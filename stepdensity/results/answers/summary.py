"""The main answers of a fit, as text, as HTML and as plain values."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.progress import printable
from stepdensity.results.answers.estimate import Estimate, elements, format_number
from stepdensity.results.answers.questions import Answers, as_levels, as_points

if TYPE_CHECKING:
    from jinja2 import Environment

type Tails = dict[str, dict[str, Estimate]]

QUANTILES = 0.05, 0.25, 0.5, 0.75, 0.95, 0.99
_MAX_ATOM_ROWS = 12
_METHODS = {
    "nuts": "NUTS",
    "laplace": "Laplace with importance weights",
    "metropolis": "Metropolis",
    "exact": "Exact draws",
}
_FIGURES = {
    "max_rhat": "R-hat {:.3f}",
    "pareto_k": "Pareto k {:.2f}",
    "min_ess": "ESS {:,.0f}",
    "divergences": "divergences {:,}",
}


class Summary(str):
    """Text for a terminal, which shows as a table in a notebook.

    Attributes
    ----------
    heading : str
    rows : list of (str, str, str)
        What is estimated, its value and its interval. The first row heads the columns.
    remarks, notes : list of str
    """

    heading: str
    rows: list[tuple[str, str, str]]
    remarks: Sequence[str]
    notes: Sequence[str]
    _values: dict[str, Any]

    @classmethod
    def of(
        cls,
        heading: str,
        estimates: Iterable[tuple[str, Estimate]],
        prob: float,
        *,
        remarks: Sequence[str],
        notes: Sequence[str] = (),
        values: dict[str, Any],
    ) -> Self:
        """Lay out a table of `estimates`; `values` is what `to_dict` returns."""
        rows = [("", "estimate", f"{100 * prob:g}% interval")]
        for label, estimate in estimates:
            value, lower, upper = estimate.texts()
            rows.append((label, value, f"{lower} to {upper}"))
        left, middle = (max(len(row[i]) for row in rows) for i in (0, 1))
        table = [f"{label:<{left}}  {value:>{middle}}  {ends}" for label, value, ends in rows]
        lines = [heading, "", *table, "", *remarks, *(f"Note: {note}" for note in notes)]
        summary = cls("\n".join(map(printable, lines)))
        summary.heading, summary.rows, summary._values = heading, rows, values
        summary.remarks, summary.notes = remarks, notes
        return summary

    def to_dict(self) -> dict[str, Any]:
        """Return the same answers as plain values for JSON, with None for an infinite limit."""
        return _plain(self._values)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return templates().get_template("summary.html").render(summary=self)


def summarise_fit(
    fit: Answers,
    prob: float,
    *,
    notes: bool = True,
    quantiles: ArrayLike = (),
    above: ArrayLike = (),
    below: ArrayLike = (),
) -> Summary:
    """Return the summary of `fit`, as `Fit.summary` describes."""
    moments = {"mean": fit.mean(prob=prob), "std": fit.std(prob=prob)}
    levels = np.union1d(QUANTILES, as_levels(quantiles)).tolist()
    by_level = split_quantiles(levels, fit.quantile(levels, prob=prob))
    tails = tail_probabilities(fit, above, below, prob)
    distribution, modes = fit.distribution, fit.modes()
    atoms = distribution.atom_estimates(prob)
    recorded = distribution.predictive.values
    levels_are_few = distribution.tied and recorded.size <= _MAX_ATOM_ROWS
    masses = distribution.mass_estimates(recorded if levels_are_few else distribution.atoms, prob)
    largest = sorted(sorted(masses, key=lambda value: -masses[value].value)[:_MAX_ATOM_ROWS])
    circular = "circular " if fit.distribution.periodic else ""
    estimates = [
        (f"{circular}mean", moments["mean"]),
        (f"{circular}std", moments["std"]),
        *((quantile_label(q), estimate) for q, estimate in by_level.items()),
        *tail_rows(tails),
        *((f"P(X = {value:.12g})", masses[value]) for value in largest),
    ]
    remarks = []
    if len(atoms) > len(largest):
        remarks.append(f"The {len(largest)} largest of {len(atoms):,} atoms are shown.")
    if modes:
        bins = np.searchsorted(distribution.edges[1:-1], [mode.location for mode in modes])
        listed = (
            f"{format_number(mode.location, 3 * width)} (probability {mode.probability:.2f})"
            for mode, width in zip(modes, np.diff(distribution.edges)[bins], strict=True)
        )
        remarks.append(f"{'Modes' if modes[1:] else 'Mode'}: {', '.join(listed)}")
    remarks.append(describe_run(fit.idata))
    attrs = fit.idata.attrs
    values = {
        "name": fit.name,
        "n": fit.n,
        **({"kinds": fit.recording.kinds} if fit.recording.kinds else {}),
        "prob": prob,
        **moments,
        "quantiles": by_level,
        **tails,
        "modes": modes,
        "atoms": [{"location": value, "probability": mass} for value, mass in atoms.items()],
        "levels": [
            {"location": value, "probability": mass}
            for value, mass in (masses if levels_are_few else {}).items()
        ],
        "bins": fit.counts.size,
        "diagnostics": {key: attrs[key] for key in ("method", *_FIGURES) if key in attrs},
        "notes": fit.notes,
    }
    heading = f"{fit.name}: n = {fit.n:,}" if fit.name else f"n = {fit.n:,}"
    shown = fit.notes if notes else ()
    return Summary.of(heading, estimates, prob, remarks=remarks, notes=shown, values=values)


def tail_probabilities(answers: Any, above: ArrayLike, below: ArrayLike, prob: float) -> Tails:
    """Ask a fit or a comparison for P(X > x) at each x `above`, and P(X ≤ x) at each `below`."""
    over, under = (np.unique(as_points(x)).tolist() for x in (above, below))
    tails = {
        "above": {f"{x:.15g}": answers.probability(x, None, prob=prob) for x in over},
        "below": {f"{x:.15g}": answers.probability(None, x, prob=prob) for x in under},
    }
    return {side: estimates for side, estimates in tails.items() if estimates}


def tail_rows(tails: Tails, prefix: str = "") -> list[tuple[str, Estimate]]:
    """Label each of the `tails`."""
    signs = {"above": ">", "below": "<="}
    return [
        (f"{prefix}P(X {signs[side]} {x})", estimate)
        for side, estimates in tails.items()
        for x, estimate in estimates.items()
    ]


def split_quantiles(levels: Sequence[float], together: Estimate) -> dict[float, Estimate]:
    """Turn an estimate of the quantiles at all the `levels` into one for each."""
    return dict(zip(levels, elements(together), strict=True))


def quantile_label(q: float) -> str:
    """Name a quantile."""
    return "median" if q == 0.5 else f"{100 * q:.12g}% quantile"


def describe_run(idata: xr.DataTree) -> str:
    """Say in a line how the draws were made."""
    attrs, sizes = idata.attrs, idata["posterior"].sizes
    figures = [text.format(attrs[key]) for key, text in _FIGURES.items() if key in attrs]
    draws = f"{sizes['chain'] * sizes['draw']:,} draws"
    return f"{_METHODS.get(attrs.get('method', ''), 'MCMC')}: {', '.join([draws, *figures])}"


@cache
def templates() -> "Environment":
    """Return the HTML templates, which escape all text."""
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("stepdensity.results")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not np.isfinite(value) else value
