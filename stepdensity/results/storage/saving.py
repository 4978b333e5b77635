"""A fit as one netCDF file: ArviZ's groups, and what is needed to answer and to update."""

from os import PathLike
from pathlib import Path

import numpy as np
import xarray as xr

from stepdensity.data import Recording
from stepdensity.errors import DataError
from stepdensity.results.storage import schema
from stepdensity.results.storage.migrations import MIGRATIONS
from stepdensity.results.storage.schema import Recipe
from stepdensity.results.storage.writing import replacing

_VERSION = "stepdensity_format"


def write(
    path: str | PathLike[str], idata: xr.DataTree, recording: Recording, recipe: Recipe | None
) -> None:
    """Save a fit's parts."""
    groups = {
        name: group.to_dataset()
        for name, group in idata.children.items()
        if name != "log_likelihood"  # large, and it follows from the rest
    }
    groups |= schema.to_groups(recording, recipe)
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {**idata.attrs, _VERSION: schema.VERSION}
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


def read(path: str | PathLike[str]) -> tuple[xr.DataTree, Recording, Recipe | None]:
    """Return the parts that `write` saved."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as opened:
                version = opened.attrs.get(_VERSION)
                if isinstance(version, np.integer) and version <= schema.VERSION:
                    return _parts(opened.load(), int(version))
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
        f"({schema.VERSION}); upgrade stepdensity"
    )


def _parts(tree: xr.DataTree, version: int) -> tuple[xr.DataTree, Recording, Recipe | None]:
    groups = {name: group.to_dataset().drop_encoding() for name, group in tree.children.items()}
    for earlier in range(version, schema.VERSION):
        groups = MIGRATIONS[earlier](groups)
    idata = xr.DataTree.from_dict({k: v for k, v in groups.items() if k not in schema.OWN_GROUPS})
    idata.attrs = {key: value for key, value in tree.attrs.items() if key != _VERSION}
    return idata, *schema.from_groups(groups)
