"""Format version 2: the name of everything that is saved beside a result's own groups.

Each name is spelt out here, so that no change to a class can change the format. A reader must
allow for a new variable or fact being absent; any other change needs a version and a migration.
"""

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from stepdensity.data import Options, Reading, Tally
from stepdensity.data.counting.buckets import Buckets
from stepdensity.data.counting.histogram import Histogram
from stepdensity.inference.sampling import Method
from stepdensity.models import Observations, SimpleRandomDensity
from stepdensity.priors.choice import PriorOption
from stepdensity.priors.hierarchies import RandomPartition, RandomScale

type Groups = dict[str, xr.Dataset]

VERSION = 2
OWN_GROUPS = "reading", "tally", "recipe"

_CELLS = "lower", "upper", "counts"
_HISTOGRAM = "lower", "upper", "counts", "weights", "values", "repeats"
_OPTIONS = "bounds", "period", "resolution", "atoms", "partition", "missing"
_TALLY = "name", "missing", "weight_norm"
_HIERARCHIES: dict[str, tuple[type, tuple[str, ...]]] = {
    "RandomPartition": (
        RandomPartition,
        ("k", "k_weights", "rho_median", "rho_log_sd", "mu", "bounds"),
    ),
    "RandomScale": (RandomScale, ("edges", "rho", "mu", "offset", "shape", "rate")),
}


class Recipe(NamedTuple):
    """What a fit was made from, and so what an update starts from."""

    tally: Tally
    prior: PriorOption
    method: Method


def to_groups(reading: Reading, recipe: Recipe | None) -> Groups:
    """Return the `OWN_GROUPS`."""
    groups = {"reading": _write_reading(reading)}
    if recipe is not None and (prior := _write_prior(recipe.prior)) is not None:
        groups["tally"] = _write_tally(recipe.tally)
        groups["recipe"] = prior.assign_attrs(method=recipe.method)
    return groups


def from_groups(groups: Groups) -> tuple[Reading, Recipe | None]:
    """Invert `to_groups`."""
    recipe = None
    if (settings := groups.get("recipe")) is not None:
        recipe = Recipe(
            _read_tally(groups["tally"]), _read_prior(settings), settings.attrs["method"]
        )
    return _read_reading(groups["reading"]), recipe


def _write_reading(reading: Reading) -> xr.Dataset:
    facts = _named(reading, ("n", "name", "notes"))
    dataset = xr.Dataset(
        {"atom_counts": ("atom", np.array(list(reading.atoms.values()), dtype=float))},
        {"atom": np.array(list(reading.atoms), dtype=float)},
    )
    if (observations := reading.observations) is not None:
        dataset = dataset.assign({key: ("cell", getattr(observations, key)) for key in _CELLS})
        dataset["support"] = "end", np.array(observations.support, dtype=float)
        facts |= _named(observations, ("step", "periodic"))
    return dataset.assign_attrs(facts=_to_json(facts))


def _read_reading(dataset: xr.Dataset) -> Reading:
    facts = json.loads(dataset.attrs["facts"])
    observations = None
    if "counts" in dataset:
        observations = Observations(
            **_arrays(dataset, _CELLS),
            support=tuple(dataset["support"].values.tolist()),
            step=facts["step"],
            periodic=facts["periodic"],
        )
    values, counts = dataset["atom"].values, dataset["atom_counts"].values
    return Reading(
        observations=observations,
        atoms=dict(zip(values.tolist(), counts.tolist(), strict=True)),
        n=facts["n"],
        notes=tuple(facts["notes"]),
        name=facts["name"],
    )


def _write_tally(tally: Tally) -> xr.Dataset:
    facts = _named(tally, _TALLY)
    facts |= {"options": _named(tally.options, _OPTIONS), "shift": tally.histogram.shift}
    arrays = {key: ("cell", getattr(tally.histogram, key)) for key in _HISTOGRAM}
    arrays |= {f"bucket_{key}": ("bucket", getattr(tally.buckets, key)) for key in _CELLS}
    return xr.Dataset(arrays, attrs={"facts": _to_json(facts)})


def _read_tally(dataset: xr.Dataset) -> Tally:
    facts = json.loads(dataset.attrs["facts"])
    return Tally(
        options=Options.checked(**facts["options"]),
        histogram=Histogram(**_arrays(dataset, _HISTOGRAM), shift=facts["shift"]),
        buckets=Buckets(**_arrays(dataset, _CELLS, "bucket_")),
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


def _arrays(dataset: xr.Dataset, names: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    return {name: dataset[prefix + name].values for name in names}


def _to_json(values: dict[str, Any]) -> str:
    return json.dumps(values, default=lambda value: np.asarray(value).tolist())
