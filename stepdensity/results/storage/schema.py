"""Format version 2: the name of everything that is saved beside a result's own groups.

Each name is spelt out here, so that no change to a class can change the format. A reader must
allow for a new variable or fact being absent; any other change needs a version and a migration.
"""

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from stepdensity.data import Options, Recording, Tally
from stepdensity.data.counting.buckets import Buckets
from stepdensity.data.counting.histogram import Histogram
from stepdensity.data.counting.order import Order
from stepdensity.data.incomplete.noise import Readings
from stepdensity.data.incomplete.pairs import Pairs
from stepdensity.data.incomplete.rows import Incomplete
from stepdensity.data.incomplete.turnbull import FollowUp
from stepdensity.data.recording.atoms import Atoms
from stepdensity.data.recording.rounding import Grid
from stepdensity.data.recording.unresolved import Unresolved
from stepdensity.data.recording.weights import Selection
from stepdensity.inference.sampling import Method
from stepdensity.models import Observations, SimpleRandomDensity, Windows
from stepdensity.models.observations import Cells, RowSource
from stepdensity.priors.choice import PriorOption
from stepdensity.priors.hierarchies import RandomPartition, RandomScale

type Groups = dict[str, xr.Dataset]

VERSION = 2
OWN_GROUPS = "recording", "tally", "recipe"

_CELLS = "lower", "upper", "counts"
_HISTOGRAM = "lower", "upper", "counts", "weights", "values", "repeats", "scales"
_PAIRS = "first", "second", "counts", "weights", "scales"
_TABLES = "intervals", "windows", "readings"
_READINGS = "values", "dispersions", "counts"
_ATOMS = "values", "weights", "scales"
_UNRESOLVED = "lower", "upper", "shares"
_RECORDING = "n", "name", "start", "unrounded"
_GRID = "origin", "step", "noise"
_ORDER = "examined", "inflated", "repeats"
_OPTIONS = "bounds", "period", "resolution", "atoms", "partition", "missing", "dependent"
_TALLY = "name", "missing", "weight_norm"
_HIERARCHIES: dict[str, tuple[type, tuple[str, ...]]] = {
    "RandomPartition": (
        RandomPartition,
        ("k", "k_weights", "rho_median", "rho_log_sd", "mu", "bounds", "theta"),
    ),
    "RandomScale": (RandomScale, ("edges", "rho", "mu", "offset", "shape", "rate")),
}


class Recipe(NamedTuple):
    """What a fit was made from, and so what an update starts from."""

    tally: Tally
    prior: PriorOption
    method: Method


def to_groups(recording: Recording, recipe: Recipe | None) -> Groups:
    """Return the `OWN_GROUPS`."""
    groups = {"recording": _write_recording(recording)}
    if recipe is not None and (prior := _write_prior(recipe.prior)) is not None:
        groups["tally"] = _write_tally(recipe.tally)
        groups["recipe"] = prior.assign_attrs(method=recipe.method)
    return groups


def from_groups(groups: Groups) -> tuple[Recording, Recipe | None]:
    """Invert `to_groups`."""
    recipe = None
    if (settings := groups.get("recipe")) is not None:
        recipe = Recipe(
            read_tally(groups["tally"]), _read_prior(settings), settings.attrs["method"]
        )
    return _read_recording(groups["recording"]), recipe


def _write_recording(recording: Recording) -> xr.Dataset:
    facts = _named(
        recording, (*_RECORDING, "first_format", "notes", "cautions", "kinds", "censored_side")
    )
    arrays = _along("atom", recording.atoms, _ATOMS)
    arrays |= _along("unresolved", recording.unresolved, _UNRESOLVED)
    if recording.grid:
        facts["grid"] = _named(recording.grid, _GRID)
    if follow_up := recording.follow_up:
        arrays |= _along("row", follow_up.values, _CELLS) | _along(
            "watch", follow_up.windows, _CELLS
        )
    if recording.sample:
        arrays |= _along("sample", recording.sample, _HISTOGRAM)
    if observations := recording.observations:
        arrays |= _along("cell", observations, _CELLS)
        arrays["support"] = "end", np.array(observations.support, dtype=float)
        facts |= _named(observations, ("step", "periodic", "supposed"))
        for row in observations.rows:
            if isinstance(row, Selection):
                facts["selection"] = _named(row, ("cuts", "chances", "count"))
            elif isinstance(row, Windows):
                arrays |= _along("window", row, _CELLS)
            elif isinstance(row, Readings):
                arrays |= _along("reading", row, _READINGS)
                facts["noise"] = row.noise
    return xr.Dataset(arrays, attrs={"facts": _to_json(facts)})


def _read_recording(dataset: xr.Dataset) -> Recording:
    facts = json.loads(dataset.attrs["facts"])
    observations, sample, follow_up = None, None, None
    rows: list[RowSource] = []
    if row := facts.get("selection"):
        rows.append(Selection(np.array(row["cuts"]), np.array(row["chances"]), row["count"]))
    if "window" in dataset.dims:
        rows.append(Windows(**_arrays(dataset, _CELLS, "window_")))
    if "cell" in dataset.dims:
        support = tuple(dataset["support"].values.tolist())
        if noise := facts.get("noise"):
            rows.append(Readings(noise, **_arrays(dataset, _READINGS, "reading_"), support=support))
        observations = Observations(
            **_arrays(dataset, _CELLS, "cell_"),
            support=support,
            step=facts["step"],
            periodic=facts["periodic"],
            rows=tuple(rows),
            supposed=facts.get("supposed", False),
        )
    if "row" in dataset.dims:
        follow_up = FollowUp(*(Cells(**_arrays(dataset, _CELLS, p)) for p in ("row_", "watch_")))
    if "sample" in dataset.dims:
        sample = Histogram(**_arrays(dataset, _HISTOGRAM, "sample_"))
    return Recording(
        observations,
        atoms=Atoms(**_arrays(dataset, _ATOMS, "atom_")),
        sample=sample,
        grid=Grid(**facts["grid"]) if "grid" in facts else None,
        unresolved=Unresolved(**_arrays(dataset, _UNRESOLVED, "unresolved_")),
        kinds=facts.get("kinds", {}),
        follow_up=follow_up,
        censored_side=facts.get("censored_side", 0),
        notes=tuple(facts["notes"]),
        cautions=tuple(facts["cautions"]),
        first_format=facts.get("first_format", False),
        **{key: facts[key] for key in _RECORDING},
    )


def _write_tally(tally: Tally) -> xr.Dataset:
    facts = _named(tally, _TALLY) | {"order": _named(tally.order, _ORDER)}
    facts |= {"options": _named(tally.options, _OPTIONS), "shift": tally.histogram.shift}
    arrays = {key: ("cell", getattr(tally.histogram, key)) for key in _HISTOGRAM}
    arrays |= _along("bucket", tally.buckets, _CELLS)
    if tally.incomplete:
        facts["incomplete"] = _named(tally.incomplete, ("at_window_start", "noise"))
        for name, table in _named(tally.incomplete, _TABLES).items():
            arrays |= _along(name, table, _PAIRS)
            facts[f"{name}_coarseness"] = table.coarseness
    return xr.Dataset(arrays, attrs={"facts": _to_json(facts)})


def read_tally(dataset: xr.Dataset) -> Tally:
    facts = json.loads(dataset.attrs["facts"])
    tables: dict[str, Any] = {
        name: Pairs(**_arrays(dataset, _PAIRS, f"{name}_"), coarseness=facts[f"{name}_coarseness"])
        for name in _TABLES
        if name in dataset.dims
    }
    return Tally(
        incomplete=Incomplete(**tables, **facts.get("incomplete", {})),
        options=Options.checked(**facts["options"]),
        histogram=Histogram(**_arrays(dataset, _HISTOGRAM), shift=facts["shift"]),
        buckets=Buckets(**_arrays(dataset, _CELLS, "bucket_")),
        order=Order(**facts.get("order", {})),
        **{key: facts[key] for key in _TALLY},
    )


def _write_prior(prior: PriorOption) -> xr.Dataset | None:
    """Return None for a class of the user's own, which only code could restore."""
    if prior is None:
        return xr.Dataset(attrs={"prior": "automatic"})
    if isinstance(prior, SimpleRandomDensity):
        arrays = {
            "edges": ("edge", prior.edges),
            "mu": ("bin", prior.mu),
            "factor": (("bin", "rank"), prior.factor),
            "level_variance": prior.level_variance,
        }
        return xr.Dataset(arrays, attrs={"prior": "SimpleRandomDensity"})
    for name, (kind, parameters) in _HIERARCHIES.items():
        if type(prior) is kind:
            return xr.Dataset(attrs={"prior": name, "fields": _to_json(_named(prior, parameters))})
    return None


def _read_prior(dataset: xr.Dataset) -> PriorOption:
    name = dataset.attrs["prior"]
    if name == "automatic":
        return None
    if name == "SimpleRandomDensity":
        arrays = _arrays(dataset, ("edges", "mu", "factor"))
        return SimpleRandomDensity(**arrays, level_variance=float(dataset["level_variance"]))
    return _HIERARCHIES[name][0](**json.loads(dataset.attrs["fields"]))


def _named(record: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _along(dimension: str, record: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {f"{dimension}_{name}": (dimension, getattr(record, name)) for name in names}


def _arrays(dataset: xr.Dataset, names: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    return {name: dataset[prefix + name].values for name in names}


def _to_json(values: dict[str, Any]) -> str:
    return json.dumps(values, default=lambda value: np.asarray(value).tolist())
