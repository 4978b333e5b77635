"""Time the propriety check, up to 100 parameters. With --scores, score it on known answers."""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pymc as pm

from stepdensity.improper import check_propriety

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
import propriety_models as models
from propriety_collection import COLLECTION
from propriety_held_out import HELD_OUT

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
    for size in (10, 100):
        for name, case in timed_cases(size).items():
            model, start = case.model(), time.process_time()
            verdict = check_propriety(model, seed=1).verdict
            print(f"| {name} | {size} | {verdict} | {time.process_time() - start:.1f} |")


def print_scores() -> None:
    print(f"| set | models | {' | '.join(GRADES)} |\n|{'---|' * 6}")
    for name, cases in {
        "standard": models.STANDARD,
        "development": COLLECTION,
        "held out": HELD_OUT,
    }.items():
        grades = Counter(
            case.grade(check_propriety(case.model(), estimate=False, seed=1))
            for case in cases.values()
        )
        print(f"| {name} | {len(cases)} | {' | '.join(str(grades[grade]) for grade in GRADES)} |")


if __name__ == "__main__":
    print_scores() if "--scores" in sys.argv else print_times()
