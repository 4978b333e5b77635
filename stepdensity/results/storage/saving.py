"""A fit as one netCDF file: ArviZ's groups, and what is needed to answer and to update."""

import json
from dataclasses import asdict, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from stepdensity import inference
from stepdensity.data import Reading, Tally
from stepdensity.errors import DataError
from stepdensity.inference.pipeline import Prior
from stepdensity.inference.sampling import Method
from stepdensity.models import Hierarchy, Observations, SimpleRandomDensity
from stepdensity.results.storage.writing import replacing

FORMAT_VERSION = 1
_VERSION = "stepdensity_format"
_OWN_GROUPS = "reading", "tally", "recipe"
_CELLS = "lower", "upper", "counts"


class Recipe(NamedTuple):
    """What a fit was made from, and so what an update starts from."""

    tally: Tally
    prior: Prior
    method: Method


def write(
    path: str | PathLike[str], idata: xr.DataTree, reading: Reading, recipe: Recipe | None
) -> None:
    """Save a fit's parts."""
    groups = {
        name: group.to_dataset()
        for name, group in idata.children.items()
        if name != "log_likelihood"  # large, and it follows from the rest
    }
    groups["reading"] = _reading_to_dataset(reading)
    if recipe is not None and (prior := _prior_to_dataset(recipe.prior)) is not None:
        groups["tally"] = recipe.tally.to_dataset()
        groups["recipe"] = prior.assign_attrs(method=recipe.method)
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {**idata.attrs, _VERSION: FORMAT_VERSION}
    checksums = {
        f"/{name}": {
            key: {"fletcher32": True}
            for key, variable in group.variables.items()
            if variable.dtype.kind in "fiu" and variable.ndim and variable.size
        }
        for name, group in groups.items()
    }
    # Built in memory, since HDF5 does not recover from a write that fails part of the way.
    contents = tree.to_netcdf(engine="h5netcdf", encoding=checksums)
    with replacing(path) as temporary:
        temporary.write_bytes(contents)


def read(path: str | PathLike[str]) -> tuple[xr.DataTree, Reading, Recipe | None]:
    """Return the parts that `write` saved."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as opened:
                version = opened.attrs.get(_VERSION)
                known = isinstance(version, np.integer) and version <= FORMAT_VERSION
                if known:
                    return _parts(opened.load())
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise DataError(
                f"{path} is not a saved fit, or is truncated or damaged ({error}). "
                "Give a file written by Fit.save or --save"
            ) from error
    if version is None:
        raise DataError(
            f"{path} is a netCDF file, but not a saved stepdensity fit. "
            "Give a file written by Fit.save or --save"
        )
    raise DataError(
        f"{path} has format version {version}, which is newer than this stepdensity reads "
        f"({FORMAT_VERSION}); upgrade stepdensity"
    )


def _parts(tree: xr.DataTree) -> tuple[xr.DataTree, Reading, Recipe | None]:
    groups = {name: group.to_dataset().drop_encoding() for name, group in tree.children.items()}
    reading, tally, settings = (groups.pop(name, None) for name in _OWN_GROUPS)
    if reading is None or "posterior" not in groups:
        raise DataError("a group is missing")
    idata = xr.DataTree.from_dict(groups)
    idata.attrs = {key: value for key, value in tree.attrs.items() if key != _VERSION}
    if "observed_data" in groups:
        inference.add_log_likelihood(idata)
    recipe = None
    if tally is not None and settings is not None:
        prior = _prior_from_dataset(settings)
        recipe = Recipe(Tally.from_dataset(tally), prior, settings.attrs["method"])
    return idata, _reading_from_dataset(reading), recipe


def _reading_to_dataset(reading: Reading) -> xr.Dataset:
    facts: dict[str, Any] = {"n": reading.n, "name": reading.name, "notes": reading.notes}
    dataset = xr.Dataset(
        {"atom_counts": ("atom", np.array(list(reading.atoms.values()), dtype=float))},
        {"atom": np.array(list(reading.atoms), dtype=float)},
    )
    if (observations := reading.observations) is not None:
        dataset = dataset.assign({key: ("cell", getattr(observations, key)) for key in _CELLS})
        dataset["support"] = "end", np.array(observations.support, dtype=float)
        facts |= {"step": observations.step, "periodic": observations.periodic}
    return dataset.assign_attrs(facts=_to_json(facts))


def _reading_from_dataset(dataset: xr.Dataset) -> Reading:
    facts = json.loads(dataset.attrs["facts"])
    observations = None
    if "counts" in dataset:
        low, high = dataset["support"].values.tolist()
        lower, upper, counts = (dataset[key].values for key in _CELLS)
        observations = Observations(
            lower, upper, counts, (low, high), step=facts["step"], periodic=facts["periodic"]
        )
    values, counts = dataset["atom"].values, dataset["atom_counts"].values
    return Reading(
        observations=observations,
        atoms=dict(zip(values.tolist(), counts.tolist(), strict=True)),
        n=facts["n"],
        notes=tuple(facts["notes"]),
        name=facts["name"],
    )


def _prior_to_dataset(prior: Prior) -> xr.Dataset | None:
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
    name = type(prior).__name__
    if getattr(inference, name, None) is not type(prior) or not is_dataclass(prior):
        return None
    return xr.Dataset(attrs={"prior": name, "fields": _to_json(asdict(prior))})


def _prior_from_dataset(dataset: xr.Dataset) -> Prior:
    name = dataset.attrs["prior"]
    if name == "automatic":
        return None
    if name == "SimpleRandomDensity":
        return SimpleRandomDensity(
            dataset["edges"].values,
            dataset["mu"].values,
            factor=dataset["factor"].values,
            level_variance=float(dataset["level_variance"]),
        )
    kind = getattr(inference, name, None)
    if not (isinstance(kind, type) and is_dataclass(kind) and issubclass(kind, Hierarchy)):
        raise DataError(f"its prior {name!r} is unknown")
    fields = json.loads(dataset.attrs["fields"])
    return kind(**{key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()})


def _to_json(values: dict[str, Any]) -> str:
    return json.dumps(values, default=lambda value: np.asarray(value).tolist())
