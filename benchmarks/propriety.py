"""Time the propriety check, up to 1,000 parameters. With --scores, score it on known answers."""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pymc as pm

from stepdensity.improper import check_propriety

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import propriety_models as models
from propriety_applied import APPLIED
from propriety_assorted import ASSORTED
from propriety_collection import COLLECTION
from propriety_unseen import UNSEEN

GRADES = ("right", "inconclusive", "missed", "false alarm")


def timed_cases(size: int) -> dict[str, models.Case]:
    X, response, classes = models.design(5 * size, size)
    collinear = np.column_stack([X[:, :-2], X[:, 1] - X[:, 2]])
    errors = models.rng(1).uniform(5, 15, size - 2)
    groups = {"effects": models.rng(2).normal(5, np.hypot(errors, 8)), "errors": errors}
    return {
        "linear": models.proper(models.linear, X[:, :-1], response),
        "linear, collinear": models.improper(models.linear, collinear, response),
        "logistic": models.proper(models.logistic, X, classes),
        "logistic, separated": models.improper(models.logistic, X, X.sum(axis=1) > 0),
        "hierarchical": models.proper(models.schools, size - 2, pm.HalfFlat, False, **groups),
        "hierarchical, dτ/τ": models.improper(
            models.schools, size - 2, models.power_prior, False, **groups
        ),
    }


def print_times() -> None:
    print("| model | parameters | verdict | CPU seconds |\n|---|---|---|---|")
    large = {name: case for name, case in APPLIED.items() if name.startswith("1,000 groups")}
    for cases in (timed_cases(10), timed_cases(100), large):
        for name, case in cases.items():
            model, start = case.model(), time.process_time()
            verdict = check_propriety(model, seed=1).verdict
            seconds = time.process_time() - start
            size = sum(value.size for value in model.initial_point().values())
            print(f"| {name} | {size:,} | {verdict} | {seconds:.1f} |", flush=True)


def print_scores() -> None:
    print(f"| set | models | {' | '.join(GRADES)} |\n|{'---|' * 6}")
    shortfalls = []
    sets = {"development": models.STANDARD | COLLECTION | ASSORTED | APPLIED, "unseen": UNSEEN}
    for title, cases in sets.items():
        grades = {
            name: case.grade(check_propriety(case.model(), estimate=False, seed=1))
            for name, case in cases.items()
        }
        counts = Counter(grades.values())
        print(f"| {title} | {len(cases)} | {' | '.join(str(counts[grade]) for grade in GRADES)} |")
        shortfalls += [f"{grade}: {name}" for name, grade in grades.items() if grade != "right"]
    print("", *shortfalls, sep="\n")


if __name__ == "__main__":
    print_scores() if "--scores" in sys.argv else print_times()
