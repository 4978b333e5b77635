"""The record of everything seen: bounded in size, and enough to fit or to update."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from stepdensity.data.counting import untied
from stepdensity.data.counting.buckets import Buckets, is_binned
from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.order import Order, runs
from stepdensity.data.counting.values import (
    as_column,
    chains_of,
    floats,
    holds_plain_floats,
    name_of,
)
from stepdensity.data.incomplete.rows import (
    Incomplete,
    is_blank,
    split_rows,
    stated_columns,
)
from stepdensity.data.options import Options
from stepdensity.errors import DataError, RowError
from stepdensity.models.arrays import Floats

_BLOCK = 2**20
_WEIGHTED_BLOCK = 2**18
_MAX_THREADS = 4


@dataclass(frozen=True, eq=False)
class Tally:
    """Counted data, with the user's options. Made by `tally` or `tally_counts`.

    Attributes
    ----------
    options : Options
    name : str or None
    histogram : Histogram
        The values.
    buckets : Buckets
        Counts that came already binned.
    missing : int
    weight_norm : float or None
        The root of the sum of the squared weights, where there are weights.
    first_outside : float or None
        The first value beyond the bounds, kept so that a refusal can count them all.
    order : Order
        What the order of the rows says about their dependence.
    incomplete : Incomplete
        The rows that are censored or noisy, and the windows of those that are truncated.
    """

    options: Options = field(default_factory=Options)
    name: str | None = None
    histogram: Histogram = field(default_factory=Histogram.empty)
    buckets: Buckets = field(default_factory=Buckets.empty)
    missing: int = 0
    weight_norm: float | None = None
    first_outside: float | None = None
    order: Order = field(default_factory=Order)
    incomplete: Incomplete = field(default_factory=Incomplete)

    @property
    def n(self) -> float:
        """The number of values, without the missing ones."""
        counted = self.histogram.counts.sum() + self.buckets.counts.sum()
        return float(counted + self.order.repeats + self.incomplete.n)

    def extended(
        self,
        x: Any,
        *,
        frequencies: Any = None,
        weights: Any = None,
        cumulative: bool | None = None,
        **stated: Any,
    ) -> Self:
        """Return a tally that also holds `x`: values, a pair of counts and edges, or a tally."""
        unweighted = x.weight_norm is None if isinstance(x, Tally) else weights is None
        if self.n and unweighted != (self.weight_norm is None):
            raise DataError(
                "the earlier values had weights, so the new ones need weights on the same scale"
                if unweighted
                else "the earlier values had no weights, so the new ones cannot; "
                "fit them all again with weights"
            )
        if isinstance(x, Tally):
            self.incomplete.check_alike(x.incomplete.columns)
            return self.merged(x)
        given = stated_columns(x, **stated)
        self.incomplete.check_alike(given)
        if is_binned(x):
            if frequencies is not None or weights is not None or len(given) > 1:
                raise DataError(
                    "binned counts take neither frequencies nor weights, nor any column"
                )
            buckets = Buckets.checked(*x, cumulative=cumulative)
            return replace(self, buckets=self.buckets.merged(buckets))
        if cumulative is not None:
            raise DataError("cumulative describes binned counts; give the pair (counts, edges)")
        x = as_column(given["x"], "x") if len(given) > 1 else x
        given = {
            key: _like(x, c) if np.isscalar(c) and key != "x" else c for key, c in given.items()
        }
        given |= {"frequencies": frequencies, "weights": weights}
        columns = {
            key: as_column(c, key) for key, c in given.items() if c is not None or key == "x"
        }
        if any(hasattr(column, "__dask_graph__") for column in columns.values()):
            from stepdensity.data.counting.distributed import count_where_they_live

            count = partial(Tally(self.options).with_columns, threads=1)  # Dask has its own
            return self.merged(count_where_they_live(columns, count, Tally.merged))
        return self.with_columns(columns, chains=chains_of(x) or 1)

    def with_columns(
        self, columns: dict[str, Any], *, chains: int = 1, threads: int = _MAX_THREADS
    ) -> Self:
        """Count the columns "x", "frequencies", "weights" and `rows.COLUMNS`, a block at a time.

        The rows are `chains` series of one length, end to end.
        """
        size = columns["x"].shape[0]
        for what, column in columns.items():
            if column.shape[0] != size:
                raise DataError(
                    f"{what} must have one entry for each of the {size:,} values; "
                    f"got {column.shape[0]:,}"
                )
        if self.options.dependent and "frequencies" in columns:
            raise DataError(
                "values with frequencies have no order; give each row, or not dependent"
            )
        result = self
        if size and columns.keys() <= {"x", "weights"}:
            result = replace(self, order=self.order.extended(columns["x"], chains, self.options))
        plain = len(columns) == 1 and not (self.options.period or self.options.dependent)
        if not (plain and holds_plain_floats(columns["x"])):
            return result._with_blocks(columns, threads)
        for start in range(0, size, untied.MAX_VALUES):
            x = floats(columns["x"], "x", start, start + untied.MAX_VALUES)
            result = result._with_untied(x) or result._with_blocks({"x": x}, threads)
        return result

    def merged(self, other: "Tally") -> Self:
        """Return the tally of both sets of values, with this one's options and name."""
        norms = [norm for norm in (self.weight_norm, other.weight_norm) if norm is not None]
        return replace(
            self,
            histogram=self.histogram.merged(other.histogram, self.options.breaks),
            buckets=self.buckets.merged(other.buckets),
            missing=self.missing + other.missing,
            weight_norm=math.hypot(*norms) if norms else None,
            first_outside=other.first_outside if self.first_outside is None else self.first_outside,
            order=self.order.merged(other.order),
            incomplete=self.incomplete.merged(other.incomplete),
        )

    def _with_untied(self, x: Floats) -> Self | None:
        if x.size < untied.MIN_VALUES or self.options.missing:
            return None
        cells = untied.count_untied(x, self.options.breaks, self.histogram.shift)
        if cells is None:
            return None
        ends = np.array([cells.lower.min(), cells.upper.max()])
        if self._first_outside(ends) is not None:
            return None
        return self.merged(Tally(histogram=cells, missing=x.size - int(cells.counts.sum())))

    def _with_blocks(self, columns: dict[str, Any], threads: int) -> Self:
        plain = len(columns) == 1 and not self.options.dependent
        result, block = self, _BLOCK if plain else _WEIGHTED_BLOCK

        def count(start: int) -> Tally:
            parts = {key: floats(c, key, start, start + block) for key, c in columns.items()}
            parts["x"] = self.options.blanked(parts["x"])
            return result._count(**parts) if plain else result._count_rows(parts, start)

        if threads > 1 and columns["x"].shape[0] > block:
            from joblib import cpu_count  # slow to import; it heeds affinity and quotas

            threads = min(threads, cpu_count())
        pending: deque[Future[Tally]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, columns["x"].shape[0], block):
                pending.append(pool.submit(count, start))
                if len(pending) > threads:  # a few at a time, to bound the memory
                    result = result.merged(pending.popleft().result())
        for future in pending:
            result = result.merged(future.result())
        return result

    def _count(self, x: Floats) -> "Tally":
        # Sorting leaves every special value in a known place, so none needs a pass of its own.
        ordered = np.sort(self._wrapped(x))
        ordered = ordered[: ordered.searchsorted(np.nan)]
        ordered[ordered.searchsorted(0.0) : ordered.searchsorted(0.0, "right")] = 0.0  # not −0.0
        histogram = Histogram.of_sorted(ordered, self.options.breaks, self.histogram.shift)
        suspect = self._first_outside(np.append(ordered[:1], ordered[-1:])) is not None
        return Tally(
            histogram=histogram,
            missing=x.size - ordered.size,
            first_outside=self._first_outside(x) if suspect else None,
        )

    def _count_rows(self, columns: dict[str, Floats], start: int) -> "Tally":
        weighted, size, present = "weights" in columns, columns["x"].size, ~is_blank(columns)
        counts, each = (columns.pop(key, np.ones(size)) for key in ("frequencies", "weights"))
        _check_amounts(counts[present], "frequencies", whole=True)
        _check_amounts(each[present], "weights", whole=False)
        missing = int(np.nan_to_num(counts[~present], nan=1, posinf=1).clip(0).sum())
        used = np.flatnonzero(present & (counts > 0) & (each > 0))
        x, counts, each = self._wrapped(columns["x"][used]) + 0.0, counts[used], each[used]
        largest = each.max(initial=0)  # divided out, so that squares neither overflow nor vanish
        norm, incomplete = float(largest * np.sqrt(counts @ (each / largest) ** 2)), Incomplete()
        if len(columns) > 1:
            try:
                rows = {key: column[used] for key, column in columns.items()}
                exact, incomplete = split_rows(rows, counts, each, self.options.bounds)
            except RowError as error:
                raise RowError(start + int(used[error.row]), error.cause) from None
            x, counts, each = x[exact], counts[exact], each[exact]
        cells = Histogram(x, x, counts, counts * each, x, counts, each)
        if self.options.dependent:
            cells = runs(cells)
        return Tally(
            histogram=cells,
            order=Order(repeats=x.size - cells.counts.size),
            missing=missing,
            weight_norm=norm if weighted else None,
            incomplete=incomplete,
            first_outside=self._first_outside(x),
        )

    def _wrapped(self, x: Floats) -> Floats:
        """Bring values onto the circle. Its two ends stay apart, as one may be a marker."""
        if self.options.period is None or self.options.bounds is None:
            return x
        low, high = self.options.bounds
        beyond = ((x < low) | (x > high)) & np.isfinite(x)
        x = x.copy()
        x[beyond] = np.minimum(low + (x[beyond] - low) % self.options.period, high)
        return x

    def _first_outside(self, x: Floats) -> float | None:
        if (infinite := x[np.isinf(x)]).size:
            raise DataError(
                f"the data hold an infinite value ({infinite[0]}), which is not a missing one; "
                "remove it, or replace it with NaN to leave it out"
            )
        low, high = self.options.bounds or (-np.inf, np.inf)
        outside = x[(x < low) | (x > high)]
        return float(outside[0]) if outside.size and self.options.period is None else None


def tally(
    x: Any,
    *,
    frequencies: Any = None,
    weights: Any = None,
    stated: dict[str, Any] | None = None,
    name: str | None = None,
    **options: Any,
) -> Tally:
    """Count a column of values in bounded memory.

    Parameters
    ----------
    x, frequencies, weights
        As for `stepdensity.fit`.
    stated : dict, optional
        Its options about censoring, truncation and noise.
    name : str, optional
        By default, the column's own.
    **options
        The fields of `Options`.
    """
    if options.get("dependent") is None:
        options["dependent"] = chains_of(x) > 0
    empty = Tally(Options.checked(**options), name or name_of(x))
    return empty.extended(x, frequencies=frequencies, weights=weights, **stated or {})


def tally_counts(
    counts: Any,
    edges: Any,
    *,
    cumulative: bool | None = None,
    name: str | None = None,
    **options: Any,
) -> Tally:
    """Record counts that are already binned, as `stepdensity.fit_counts` describes."""
    buckets = Buckets.checked(counts, edges, cumulative=cumulative)
    return Tally(Options.checked(**options), name, buckets=buckets)


def _like(x: Any, value: Any) -> Any:
    """Return a column of one value, in the same blocks as `x` if Dask holds that."""
    return (
        (x != x) * 0.0 + value if hasattr(x, "__dask_graph__") else np.broadcast_to(value, len(x))
    )


def _check_amounts(amounts: Floats, what: str, *, whole: bool) -> None:
    if (bad := amounts[~np.isfinite(amounts) | (amounts < 0)]).size:
        raise DataError(
            f"{what} must be finite and not negative or missing; found {bad[0]:g}. "
            "Give 0 to leave a value out"
        )
    if whole and (bad := amounts[amounts != np.round(amounts)]).size:
        raise DataError(
            f"frequencies must be whole numbers; found {bad[0]:g}. For survey or importance "
            "weights, use weights instead"
        )
