"""`--by`: a fit for each group, on several cores where that pays."""

import gc
import math
import re
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import xarray as xr

from stepdensity.commands import paths, reports
from stepdensity.commands.process import start_worker
from stepdensity.commands.terminal import note, say, say_json
from stepdensity.data import Tally
from stepdensity.data.recording.refusals import check_seen
from stepdensity.errors import DataError, SamplingError
from stepdensity.models.arrays import Floats
from stepdensity.progress import printable, progress
from stepdensity.results import Fit, Summary
from stepdensity.results.storage.table import curves, write_table
from stepdensity.threads import one_blas_thread

# A new process takes seconds to start and about 400 MB, so it needs this many groups to pay.
_GROUPS_PER_JOB = {"laplace": 25, "nuts": 6, "metropolis": 2}
_MAX_JOBS = 16


class _Outcome(NamedTuple):
    """What is kept of a group until all are done."""

    summary: Summary
    notes: list[str]
    curves: Floats | None
    fit: Fit | None


def fit_groups(tallies: dict[str, Tally], args: Namespace) -> None:
    """Print each group's summary as it comes, then the notes, and write the files."""
    pooled = reduce(Tally.merged, tallies.values()) if tallies else Tally()
    check_seen(pooled)
    labels = sorted(tallies, key=_natural_order)
    own = paths.for_each_group(labels, args)
    done: dict[str, _Outcome] = {}
    skipped: dict[str, str] = {}
    with _outcomes([(tallies[label], own[label]) for label in labels], args) as outcomes:
        for i, label in enumerate(labels, 1):
            heading = f"{args.by} = {label}"
            with progress(f"Fitting {heading} ({i} of {len(labels)})"):
                outcome = next(outcomes)
            if isinstance(outcome, str):
                skipped[label] = outcome
                continue
            text = "\n" * bool(done) + f"{printable(heading)}\n{outcome.summary}"
            done[label] = outcome
            if not (args.json or say(text) or any(paths.outputs(args))):
                break  # nobody is reading, and there is no file to finish
    notes = _gathered_notes(done, skipped, args.by, len(labels))
    note(notes)
    if not done:
        raise DataError(f"no group of {args.by!r} could be fitted; the notes above say why")
    if args.json:
        overall = reports.summarised(reports.fitted(pooled, args), args).to_dict()
        answers = {label: outcome.summary.to_dict() for label, outcome in done.items()}
        say_json({**overall, "by": args.by, "groups": answers, "skipped": skipped})
    if args.table:
        write_table(args.table, {k: o.curves for k, o in done.items() if o.curves is not None})
    remarks = reports.plot({label: o.fit for label, o in done.items() if o.fit}, args)
    note(remark for remark in remarks if not any(remark in said for said in notes))


@contextmanager
def _outcomes(
    tasks: list[tuple[Tally, Namespace]], args: Namespace
) -> Iterator[Iterator[_Outcome | str]]:
    """Yield the outcomes in order. Leaving the block stops whatever work is left."""
    from joblib import Parallel, cpu_count, delayed

    worthwhile = len(tasks) // (2 if args.dashboard else _GROUPS_PER_JOB[args.method])
    jobs = min(args.jobs or min(cpu_count(), _MAX_JOBS, worthwhile), len(tasks))
    # The workers are new processes: it is unsafe to fork once Arrow has started its threads.
    pool = Parallel(
        max(jobs, 1), return_as="generator", batch_size=1, max_nbytes=None, initializer=start_worker
    )
    outcomes = pool(delayed(_fit_group)(*task) for task in tasks)
    try:
        yield outcomes
    except BrokenExecutor:
        raise OSError("a worker died, perhaps for lack of memory; give fewer --jobs") from None
    finally:
        # joblib warns that some results were not used.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            outcomes.close()


def _fit_group(tally: Tally, args: Namespace) -> _Outcome | str:
    """Fit a group and write its own files, or return the reason why it cannot be fitted."""
    gc.collect(1)  # the last group's draws are in a tree, which is a cycle of references
    with one_blas_thread():  # so that no digit depends on the number of cores
        try:
            fit = reports.fitted(tally, args)
            summary = reports.summarised(fit, args)
        except (DataError, SamplingError) as error:
            return str(error)
        notes = [*fit.notes, *dict.fromkeys(reports.write_own_files(fit, args))]
        table = curves(fit, args.prob) if args.table else None
    return _Outcome(summary, notes, table, _for_plotting(fit) if args.plot else None)


def _for_plotting(fit: Fit) -> Fit:
    """Return a fraction of the fit: up to 2,000 draws of the heights, and nothing cached."""
    kept = "observed_data", "constant_data", "posterior"
    groups = {name: node.to_dataset() for name, node in fit.idata.children.items() if name in kept}
    names = {"heights", "atom_masses", "edges", "counts"}
    groups = {name: group.drop_vars(set(group) - names) for name, group in groups.items()}
    posterior = groups["posterior"]
    groups["posterior"] = posterior.thin(draw=math.ceil(posterior.sizes["draw"] / 500)).copy(
        deep=True
    )
    return Fit(xr.DataTree.from_dict(groups), fit.reading)


def _gathered_notes(
    done: dict[str, _Outcome], skipped: dict[str, str], by: str, total: int
) -> list[str]:
    """Give each distinct note once, after the groups that it is about."""
    about = defaultdict(list)
    for label, outcome in done.items():
        for text in outcome.notes:
            about[f": {text}"].append(label)
    for label, reason in skipped.items():
        about[f" was not fitted: {reason}"].append(label)
    return [
        f"Every {by}{text}"
        if len(labels) == total > 1 and done
        else f"{by} = {', '.join(labels)}{text}"
        for text, labels in about.items()
    ]


def _natural_order(label: str) -> tuple[float, str]:
    """Put numbers first, by value."""
    return float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else float("inf"), label
