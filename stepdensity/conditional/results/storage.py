"""All that a conditional fit knows, as ArviZ's groups. Their names are part of the saved format."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from stepdensity.conditional.inference.sampling import Joint
from stepdensity.conditional.model.covariates import Factor, Number
from stepdensity.conditional.model.design import Design
from stepdensity.conditional.model.likelihood import TableLikelihood
from stepdensity.conditional.model.response import Response
from stepdensity.conditional.model.shapes import Family
from stepdensity.conditional.model.table import Cells, Rows, Table
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats
from stepdensity.results.storage.writing import replacing

MARK, VERSION = "stepdensity_conditional_format", 1
_SHOWN_ROWS = 5000


def with_model(
    run: xr.DataTree, joint: Joint, present: Floats, rows: Rows, **facts: Any
) -> xr.DataTree:
    """Add `model`, and `observed_data` with a sample of the rows, to the draws."""
    likelihood, table = joint.likelihood, joint.likelihood.table
    facts |= {
        "covariates": [asdict(own) for own in likelihood.cells.design.covariates],
        "response": asdict(likelihood.response),
        "family": likelihood.family._asdict(),
    }
    model = {
        "variances": ("coefficient", joint.variances),
        "present": ("term", present),
        "gauge": (("direction", "shared"), joint.gauge),
        "anchor": ("direction", joint.anchor),
        "centres": (("covariate_cell", "covariate"), likelihood.cells.centres),
        "idle": ("idle_coefficient", likelihood.cells.idle),
        "parts": (("covariate_cell", "part"), table.parts),
        **{name: ("entry", getattr(table, name)) for name in Table._fields[:-1]},
    }
    size = min(rows.y.size, _SHOWN_ROWS)
    some = rows.take(np.sort(np.random.default_rng(0).choice(rows.y.size, size, replace=False)))
    observed = {"y": ("row", some.y), "given": (("row", "covariate"), some.given)}
    groups = {name: group.to_dataset() for name, group in run.children.items()}
    groups |= {
        "/": xr.Dataset(attrs={**run.attrs, MARK: VERSION}),
        "model": xr.Dataset(model, attrs={"facts": json.dumps(facts)}),
        "observed_data": xr.Dataset(observed),
    }
    return xr.DataTree.from_dict(groups)


def model_of(idata: xr.DataTree) -> tuple[Joint, dict[str, Any]]:
    """Return the `joint` and the `facts` that `with_model` was given."""
    group, facts = idata["model"].to_dataset(), json.loads(idata["model"].attrs["facts"])
    covariates = tuple(
        Factor(own["name"], tuple(own["labels"])) if "labels" in own else Number(**own)
        for own in facts["covariates"]
    )
    response = Response(**facts["response"] | {"atoms": tuple(facts["response"]["atoms"])})
    cells = Cells(
        Design(covariates, len(response.atoms)), group["centres"].values, group["idle"].values
    )
    table = Table(*(group[name].values for name in Table._fields))
    likelihood = TableLikelihood(cells, table, response, Family(**facts["family"]))
    return Joint(
        likelihood, *(group[name].values for name in ("variances", "gauge", "anchor"))
    ), facts


def write(path: str | PathLike[str], idata: xr.DataTree) -> None:
    """Save a fit's groups."""
    contents = idata.to_netcdf(engine="h5netcdf")
    with replacing(path) as temporary:
        temporary.write_bytes(contents)


def is_saved(path: str | PathLike[str]) -> bool:
    """Say whether a file holds a conditional fit."""
    try:
        with xr.open_dataset(Path(path).expanduser(), engine="h5netcdf") as opened:
            return MARK in opened.attrs
    except (OSError, ValueError):
        return False


def read(path: str | PathLike[str]) -> xr.DataTree:
    """Return the groups that `write` saved."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as opened:
                if opened.attrs[MARK] == VERSION:
                    return opened.load()
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise DataError(f"{path} is not a saved conditional fit, or is damaged") from error
    raise DataError(f"{path} was written by a newer stepdensity; upgrade to read it")
