"""The recording of a tally that may hold censored, truncated or noisy values."""

from dataclasses import replace

import numpy as np

from stepdensity.data.censoring import with_censoring
from stepdensity.data.counting.tally import Tally
from stepdensity.data.incomplete import notes
from stepdensity.data.incomplete.noise import NOISES, Readings
from stepdensity.data.incomplete.rows import Incomplete
from stepdensity.data.recording import interpretation
from stepdensity.data.recording import notes as recording_notes
from stepdensity.data.recording.record import Recording
from stepdensity.errors import DataError
from stepdensity.models import Observations

_WHOLE_LINE = -np.inf, np.inf


def interpret(tally: Tally, *, infer: bool = True) -> Recording:
    """Work out how any tally was recorded. `infer` is as for one of exact values."""
    if not tally.incomplete:
        return interpretation.interpret(tally, infer=infer)
    options, rows, cells = tally.options, tally.incomplete, tally.histogram
    if options.period or options.dependent or tally.buckets.counts.size:
        raise DataError(
            "censored, truncated and noisy values cannot be combined with a period, with "
            "dependent rows or with binned counts"
        )
    total = cells.weights.sum() + rows.intervals.weights.sum() + rows.readings.weights.sum()
    unit = total / tally.weight_norm / tally.weight_norm if tally.weight_norm else 1.0
    cells = cells._replace(weights=cells.weights * unit, scales=cells.scales * unit)
    intervals, windows, readings = (
        t.scaled(unit) for t in (rows.intervals, rows.windows, rows.readings)
    )
    rows = replace(rows, intervals=intervals, windows=windows, readings=readings)
    exact = Tally(options, histogram=cells, first_outside=tally.first_outside)
    recording = (
        _noisy(exact, rows) if readings.counts.size else with_censoring(exact, rows, infer=infer)
    )
    kinds = notes.count_kinds(cells.counts.sum(), rows)
    said = (
        recording_notes.missing(tally.missing),
        recording_notes.weighted(total * unit, tally.n) if tally.weight_norm else "",
        notes.kinds(kinds, rows.noise),
        *recording.notes,
    )
    found = tuple(filter(None, said))
    return replace(recording, n=round(tally.n), name=tally.name, notes=found, kinds=kinds)


def _noisy(exact: Tally, rows: Incomplete) -> Recording:
    assert rows.noise is not None
    options, cells, readings = exact.options, exact.histogram, rows.readings
    if (
        options.atoms
        or options.resolution
        or rows.intervals.counts.size
        or rows.windows.counts.size
    ):
        raise DataError(
            "noisy values cannot be combined with atoms, a resolution, censoring or truncation"
        )
    if exact.n + rows.n < 2:
        raise DataError("there is only one reading; a distribution needs at least two")
    (least, most), (low, high) = NOISES[rows.noise].support, options.bounds or _WHOLE_LINE
    support = max(least, low), min(most, high)
    if support[0] >= support[1]:
        raise DataError(f"the bounds leave no room for rates, which lie from {least:g} to {most:g}")
    if exact.n:
        interpretation.interpret(exact, infer=False)  # for its refusals
    source = Readings(rows.noise, readings.first, readings.second, readings.weights, support)
    return Recording(
        Observations(cells.lower, cells.upper, cells.weights, support, rows=(source,)), 0
    )
