"""`--by`: a fit for each group, on several cores where that pays."""

import gc
import math
import re
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import xarray as xr

from stepdensity.commands import paths, reports
from stepdensity.commands.overview import plot_quantiles, write_tidy
from stepdensity.commands.process import start_worker
from stepdensity.commands.terminal import note, say, say_json
from stepdensity.data import Tally
from stepdensity.data.files.tallying import Labels
from stepdensity.data.recording.refusals import check_seen
from stepdensity.errors import DataError, SamplingError
from stepdensity.models.arrays import Floats
from stepdensity.progress import printable, progress
from stepdensity.results import Fit, Summary, plot_groups
from stepdensity.results.storage.table import curves, write_table
from stepdensity.threads import one_blas_thread

# A new process takes seconds to start and about 400 MB, so it needs this many groups to pay.
_GROUPS_PER_JOB = {"laplace": 25, "nuts": 6, "metropolis": 2}
_MAX_JOBS = 16
_MAX_CURVES = 40  # more cannot be told apart, and each one's draws take megabytes


class _Outcome(NamedTuple):
    """What is kept of a group until all are done."""

    summary: Summary
    notes: list[str]
    curves: Floats | None
    fit: Fit | None


def fit_groups(tallies: dict[Labels, Tally], args: Namespace) -> None:
    """Print each group's summary as it comes, then the notes, and write the files."""
    pooled = reduce(Tally.merged, tallies.values())
    check_seen(pooled)
    groups, by = named_groups(tallies), ", ".join(args.by)
    own = paths.for_each_group(list(groups), args)
    drawn = bool(args.plot) and len(groups) <= _MAX_CURVES
    tasks = [(tallies[labels], own[name], drawn) for name, labels in groups.items()]
    done: dict[str, _Outcome] = {}
    skipped: dict[str, str] = {}
    with _outcomes(tasks, args) as outcomes:
        for i, (name, labels) in enumerate(groups.items(), 1):
            heading = ", ".join(map(" = ".join, zip(args.by, labels, strict=True)))
            with progress(f"Fitting {heading} ({i} of {len(groups)})"):
                outcome = next(outcomes)
            if isinstance(outcome, str):
                skipped[name] = outcome
                continue
            text = "\n" * bool(done) + f"{printable(heading)}\n{outcome.summary}"
            done[name] = outcome
            if not (args.json or args.summary == "-" or say(text) or any(paths.outputs(args))):
                break  # nobody is reading, and there is no file to finish
    said = {name: outcome.notes for name, outcome in done.items()}
    said |= {name: [f"Not fitted: {reason}"] for name, reason in skipped.items()}
    note(notes := reports.gathered(said, f"{by} = ", every=f"Every {by}"))
    if not done:
        raise DataError(f"no group of {by!r} could be fitted; the notes above say why")

    answers = {name: outcome.summary.to_dict() for name, outcome in done.items()}
    if args.json:
        labelled = {
            name: {"labels": dict(zip(args.by, groups[name], strict=True)), **values}
            for name, values in answers.items()
        }
        overall = reports.summarised(reports.fitted(pooled, args), args).to_dict()
        keys = args.by if args.by[1:] else by
        say_json({**overall, "by": keys, "groups": labelled, "skipped": skipped})
    if args.summary:
        unfitted = {
            name: {"n": round(tallies[groups[name]].n), "notes": said[name]} for name in skipped
        }
        rows = [(labels, answers.get(name) or unfitted[name]) for name, labels in groups.items()]
        write_tidy(args.summary, args.by, rows)
    if args.table:
        write_table(args.table, {k: o.curves for k, o in done.items() if o.curves is not None})
    if fits := {name: outcome.fit for name, outcome in done.items() if outcome.fit}:
        remarks = reports.plot(lambda ax: plot_groups(fits, ax, prob=args.prob, title=by), args)
    else:
        remarks = reports.plot(lambda ax: plot_quantiles(ax, answers, by), args)
    note(remark for remark in remarks if not any(remark in text for text in notes))


def named_groups(groups: Iterable[Labels]) -> dict[str, Labels]:
    """Put groups in order, numbers first and by value, each under a name of its own."""

    def name(labels: Labels) -> str:
        return ", ".join(repr(label) if labels[1:] and "," in label else label for label in labels)

    return {name(labels): labels for labels in sorted(groups, key=lambda g: [*map(_rank, g)])}


@contextmanager
def _outcomes(
    tasks: list[tuple[Tally, Namespace, bool]], args: Namespace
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


def _fit_group(tally: Tally, args: Namespace, drawn: bool) -> _Outcome | str:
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
    return _Outcome(summary, notes, table, _for_plotting(fit) if drawn else None)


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
    return Fit(xr.DataTree.from_dict(groups), fit.recording)


def _rank(label: str) -> tuple[float, str]:
    return float(label) if re.fullmatch(r"-?\d+(\.\d+)?", label) else float("inf"), label
