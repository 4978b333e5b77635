"""Censored and noisy values, beside other estimators on the same samples.

    uv run python benchmarks/incomplete.py --rscript PATH

R needs flexsurv and deconvolveR. It rewrites the tables of docs/censored.md and docs/noisy.md.
"""

import argparse
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from suites import Truth, normals, single
from tables import publish
from threadpoolctl import threadpool_limits

import stepdensity as sd
from stepdensity.data.incomplete.turnbull import FollowUp
from stepdensity.models.arrays import Floats
from stepdensity.models.observations import Cells

type Hiding = Callable[[Truth, int, np.random.Generator], pd.DataFrame]


def _rows(lower: Floats, upper: Floats, entry: Floats | float = 0.0) -> pd.DataFrame:
    return pd.DataFrame({"lower": lower, "upper": upper, "entry": entry})


def _quantile(truth: Truth, q: float) -> float:
    return float(np.quantile(truth.sample(20_000, np.random.default_rng(0)), q))


def right(truth: Truth, n: int, rng: np.random.Generator) -> pd.DataFrame:
    x, end = truth.sample(n, rng), rng.uniform(0.2, 1, n) * _quantile(truth, 0.9)
    return _rows(np.minimum(x, end), np.where(x > end, np.inf, x))


def left(truth: Truth, n: int, rng: np.random.Generator) -> pd.DataFrame:
    x = truth.sample(n, rng)
    limit = rng.choice([_quantile(truth, q) for q in (0.15, 0.3, 0.5)], n)
    return _rows(np.where(x < limit, 0, x), np.maximum(x, limit))


def interval(truth: Truth, n: int, rng: np.random.Generator) -> pd.DataFrame:
    x = truth.sample(n, rng)
    visits = rng.uniform(0.3, 1.7, (n, 8)).cumsum(axis=1) * _quantile(truth, 0.9) / 8
    visits = np.column_stack([np.zeros(n), visits, np.full(n, np.inf)])
    after = (visits < x[:, None]).sum(axis=1)
    return _rows(visits[range(n), after - 1], visits[range(n), after])


def late_entry(truth: Truth, n: int, rng: np.random.Generator) -> pd.DataFrame:
    x = truth.sample(5 * n, rng)
    entry = rng.uniform(-0.3, 1, x.size).clip(0) * _quantile(truth, 0.6)
    x, entry = x[x > entry][:n], entry[x > entry][:n]
    end = entry + rng.uniform(0.4, 1, n) * _quantile(truth, 0.9)
    return _rows(np.minimum(x, end), np.where(x > end, np.inf, x), entry)


LIFETIMES: dict[str, tuple[Truth, Hiding]] = {
    "Weibull, right": (single(stats.weibull_min(1.4, scale=3)), right),
    "bathtub, right": (
        Truth([(0.3, stats.expon(scale=0.6)), (0.7, stats.weibull_min(5, scale=6))]),
        right,
    ),
    "spike, right": (Truth([(0.85, stats.gamma(2, scale=2)), (0.15, stats.norm(3, 0.12))]), right),
    "lognormal, left": (single(stats.lognorm(0.9)), left),
    "two lognormals, left": (
        Truth([(0.6, stats.lognorm(0.5)), (0.4, stats.lognorm(0.25, scale=4))]),
        left,
    ),
    "gamma, interval": (single(stats.gamma(3)), interval),
    "two peaks, interval": (
        Truth([(0.5, stats.gamma(9, scale=0.25)), (0.5, stats.gamma(50, scale=0.13))]),
        interval,
    ),
    "Gompertz, late entry": (single(stats.gompertz(0.08, scale=2)), late_entry),
    "two causes, late entry": (
        Truth([(0.35, stats.fisk(4, scale=1.5)), (0.65, stats.weibull_min(6, scale=7))]),
        late_entry,
    ),
}
HIDDEN = {
    "two clusters": normals((0.5, -2, 0.5), (0.5, 2, 0.5)),
    "three clusters": normals((0.3, -3, 0.4), (0.5, 0, 0.6), (0.2, 4, 0.4)),
    "skewed": single(stats.gamma(2, scale=1.5)),
    "one-sided": single(stats.expon(scale=2)),
    "heavy-tailed": single(stats.t(3, scale=1.2)),
    "mostly null": normals((0.85, 0, 0.15), (0.15, 2, 2)),
    "flat": single(stats.uniform(-3, 6)),
    "normal": normals((1, 0, 1.5)),
}
SIZES = {"censored": (150, 1_500), "noisy": (500, 5_000)}


def cdf_of(truth: Truth, x: Floats) -> Floats:
    return sum(weight * part.cdf(x) for weight, part in truth.parts)


def sample(kind: str, law: str, n: int, replicate: int) -> tuple[pd.DataFrame, Floats]:
    """Return the rows, and a grid over the range for which they can speak."""
    rng = np.random.default_rng([zlib.crc32(law.encode()), n, replicate])
    if kind == "noisy":
        truth, errors = HIDDEN[law], rng.uniform(0.6, 1.4, n) if replicate % 2 else np.ones(n)
        rows = pd.DataFrame({"x": rng.normal(truth.sample(n, rng), errors), "error": errors})
        return rows, np.linspace(_quantile(truth, 0.002) - 1, _quantile(truth, 0.998) + 1, 400)
    truth, hide = LIFETIMES[law]
    first, last = {left: (0.16, 0.99), right: (0.02, 0.85)}.get(hide, (0.02, 0.9))
    return hide(truth, n, rng), np.linspace(_quantile(truth, first), _quantile(truth, last), 400)


def posterior_means(rows: pd.DataFrame, points: Floats, masses: Floats) -> Floats:
    weights = stats.norm.pdf(points, rows[["x"]], rows[["error"]]) * masses
    return weights @ points / weights.sum(axis=1)


def grid_mle(rows: pd.DataFrame, grid: Floats) -> dict[str, Floats]:
    """The nonparametric maximum likelihood estimate, by 1,000 steps of EM."""
    points, masses = np.linspace(rows["x"].min(), rows["x"].max(), 100), np.full(100, 0.01)
    kernel = stats.norm.pdf(points, rows[["x"]], rows[["error"]])
    for _ in range(1000):
        masses = masses * (1 / (kernel @ masses) @ kernel) / len(kernel) + 1e-100
    return {
        "cdf": masses @ (points[:, None] <= grid),
        "mean": posterior_means(rows, points, masses),
    }


def steps(rows: pd.DataFrame, grid: Floats) -> dict[str, Floats]:
    """Kaplan-Meier or Turnbull, with the mass of a stretch spread evenly over it."""
    ones = np.ones(len(rows))
    values = Cells(rows["lower"].values, rows["upper"].values, ones)
    lower, upper, masses = FollowUp(values, Cells(rows["entry"].values, np.inf * ones, ones)).steps
    return {"cdf": ((grid[:, None] - lower) / (upper - lower + 1e-12)).clip(0, 1) @ masses}


def fitted(kind: str, rows: pd.DataFrame, method: str) -> sd.Fit:
    if kind == "noisy":
        return sd.fit(rows["x"], error=rows["error"], method=method, seed=0)
    truncation = (rows["entry"], None) if rows["entry"].any() else None
    options = {"bounds": (0, None), "truncation": truncation, "method": method, "seed": 0}
    return sd.fit_intervals(rows["lower"], rows["upper"], **options)


def score(kind: str, law: str, rows: pd.DataFrame, grid: Floats, stem: Path, method: str) -> dict:
    truth, start = HIDDEN[law] if kind == "noisy" else LIFETIMES[law][0], time.process_time()
    fit = fitted(kind, rows, method)
    scores = {"seconds": time.process_time() - start}
    true = {"cdf": cdf_of(truth, grid), "pdf": truth.pdf(grid)}
    for curve in "cdf", "pdf":
        lower, upper = fit.band(grid, of=curve)
        held = (lower <= true[curve]) & (true[curve] <= upper)
        scores[f"{curve} coverage"] = np.average(held, weights=true["pdf"])
    if kind == "noisy":
        x, dx = truth.grid
        true["mean"] = posterior_means(rows, x, truth.pdf(x) * dx)
        ours = {"cdf": fit.cdf(grid), "mean": fit.true_values(rows["x"], error=rows["error"]).value}
        plain = grid_mle(rows, grid)
    else:
        ours, plain = {"cdf": fit.cdf(grid), "pdf": fit.pdf(grid)}, steps(rows, grid)
    estimates = {"ours": ours, "plain": plain}
    if (path := stem.with_suffix(".peer")).exists():
        *lines, seconds = path.read_text().splitlines()
        estimates["peer"] = dict(
            zip(ours, (np.array(line.split(), float) for line in lines), strict=True)
        )
        scores["peer seconds"] = float(seconds)
    for who, curves in estimates.items():
        scores |= {
            f"{who} {key}": np.mean((curve - true[key]) ** 2) for key, curve in curves.items()
        }
    return scores


def table(kind: str, scores: pd.DataFrame) -> pd.DataFrame:
    if kind == "censored":
        ratios = {
            "cdf ÷ flexsurv's": ("ours cdf", "peer cdf"),
            "density ÷ flexsurv's": ("ours pdf", "peer pdf"),
            "cdf ÷ Turnbull's": ("ours cdf", "plain cdf"),
        }
    else:
        ratios = {
            "cdf ÷ deconvolveR's": ("ours cdf", "peer cdf"),
            "cdf ÷ NPMLE's": ("ours cdf", "plain cdf"),
            "regret ÷ deconvolveR's": ("ours mean", "peer mean"),
            "regret ÷ NPMLE's": ("ours mean", "plain mean"),
        }
    logs = pd.DataFrame({name: np.log(scores[a] / scores[b]) for name, (a, b) in ratios.items()})
    largest = scores["n"] == SIZES[kind][1]
    logs["time ÷ R's, larger n"] = np.log(scores["seconds"] / scores["peer seconds"])[largest]
    both = logs.join(scores[["cdf coverage", "pdf coverage"]])
    means = both.groupby(scores["law"], sort=False).mean()
    means.loc["all"] = both.mean()
    means[logs.columns] = np.exp(means[logs.columns])
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--replicates", type=int, default=4)
    parser.add_argument("--method", default="nuts")
    parser.add_argument("--kinds", nargs="+", default=list(SIZES))
    parser.add_argument(
        "--folder", type=Path, help="keep the peers' estimates here, and reuse them"
    )
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp())
    threadpool_limits(1)
    for kind in options.kinds:
        laws = HIDDEN if kind == "noisy" else LIFETIMES
        keys = [
            (law, n, r)
            for law in laws
            for n in SIZES[kind]
            for r in range(100, 100 + options.replicates)
        ]
        samples = {
            folder / f"{kind}-{zlib.crc32(repr(key).encode())}": (key, *sample(kind, *key))
            for key in keys
        }
        new = [stem for stem in samples if not stem.with_suffix(".grid").exists()]
        for stem in new:
            samples[stem][1].to_csv(stem.with_suffix(".csv"), index=False)
            np.savetxt(stem.with_suffix(".grid"), samples[stem][2])
        subprocess.run([options.rscript, Path(__file__).with_suffix(".R"), kind, *new], check=True)
        fitted(kind, next(iter(samples.values()))[1], options.method)  # compiles
        scores = pd.DataFrame(
            {"law": law, "n": n} | score(kind, law, rows, grid, stem, options.method)
            for stem, ((law, n, _), rows, grid) in samples.items()
        )
        print(f"R failed on {scores['peer cdf'].isna().sum()} samples, left out of its ratios")
        publish(f"{kind}.md", {"scores": table(kind, scores)})


if __name__ == "__main__":
    main()
