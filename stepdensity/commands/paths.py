"""The names of the output files, checked before any work."""

import os
import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from stepdensity.errors import DataError

_PICTURES = ".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps"


def outputs(args: Namespace) -> list[str | None]:
    """Return the path of each kind of output, or None where it is not asked for."""
    return [args.plot, args.table, args.summary, args.save, args.dashboard]


def check_outputs(args: Namespace, inputs: list[str], *, replaceable: str | None = None) -> None:
    """Refuse an output that cannot be written. `--save` may replace the input `replaceable`."""
    if args.plot is not None and Path(args.plot).suffix.lower() not in _PICTURES:
        raise DataError(f"cannot write {args.plot}: end a plot's name in {', '.join(_PICTURES)}")
    for table in filter(None, (args.table, args.summary)):
        if Path(table).suffix.lower() in (".xls", ".xlsx", ".ods"):
            raise DataError(f"cannot write {table}: the table is CSV, so end its name in .csv")
    if args.summary == "-" and args.json:
        raise DataError("--json and --summary - would share standard output; give one of them")
    if replaceable and args.save and _resolved(args.save) == _resolved(replaceable):
        inputs = [name for name in inputs if name != replaceable]
    _check_writable(outputs(args), inputs)


def for_each_group(labels: list[str], args: Namespace) -> dict[str, Namespace]:
    """Return each group's arguments, with names of its own for the saved fit and the dashboard."""
    own = {
        label: {key: _tagged(getattr(args, key), tag) for key in ("save", "dashboard")}
        for label, tag in _file_tags(labels).items()
    }
    tagged = (path for paths in own.values() for path in paths.values())
    _check_writable([args.plot, args.table, args.summary, *tagged], [args.file])
    return {label: Namespace(**vars(args) | paths) for label, paths in own.items()}


def _check_writable(paths: Iterable[str | None], inputs: list[str]) -> None:
    """Refuse, before any work, a path that cannot be written or would destroy another file."""
    taken = {_resolved(name): "it is the input" for name in inputs}
    for name in (name for name in paths if name is not None and name != "-"):
        path = _resolved(name)
        if path in taken:
            problem = taken[path]
        elif not path.parent.is_dir():
            problem = f"there is no folder {Path(name).parent}"
        elif path.exists() and not path.is_file():
            problem = "it is not an ordinary file"
        elif not all(os.access(p, os.W_OK) for p in (path.parent, path) if p.exists()):
            problem = "permission is denied"
        else:
            taken[path] = "another output has the same name"
            continue
        raise DataError(f"cannot write {name}: {problem}; give another path")


def _resolved(name: str) -> Path:
    return Path(name).expanduser().resolve()


def _file_tags(labels: list[str]) -> dict[str, str]:
    """Return a different piece of a file's name for each group, even where case is ignored."""
    tags: dict[str, str] = {}
    used = set()
    for label in labels:
        tag = stem = re.sub(r"[^\w.-]+", "_", label).strip("_")[:50] or "group"
        copies = 1
        while tag.casefold() in used:
            tag = f"{stem}-{(copies := copies + 1)}"
        used.add(tag.casefold())
        tags[label] = tag
    return tags


def _tagged(path: str | None, tag: str) -> str | None:
    return path and str(Path(path).with_stem(f"{Path(path).stem}-{tag}"))
