"""Pictures of a conditional fit along one covariate, with the others held still."""

from collections.abc import Mapping
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from stepdensity.conditional.model.covariates import Covariate, Factor, Number, as_frame, encode
from stepdensity.conditional.results.answers import ConditionalAnswers
from stepdensity.errors import DataError
from stepdensity.models.arrays import Floats

type Kind = Literal["centiles", "heatmap", "ridges"]

_POINTS, _RIDGES, _MAX_LABELS = 80, 12, 60
_PLAIN: dict[str, Any] = {"parse_math": False}  # users' names are text


class View:
    """A fit along one covariate. The others are `held`, or at their median or commonest level."""

    def __init__(self, fit: ConditionalAnswers, along: str | None, held: Mapping[str, Any]) -> None:
        by_name = {own.name: own for own in fit.covariates}
        free = [own for own in fit.covariates if own.name not in held]
        if set(held) - set(by_name) or not free or along not in (None, *(own.name for own in free)):
            raise DataError(f"along and at must name different covariates, among {list(by_name)}")
        self.fit = fit
        self.along: Covariate = (
            by_name[along] if along else min(free, key=lambda own: isinstance(own, Factor))
        )
        y, given = (np.asarray(fit.idata["observed_data"][name]) for name in ("y", "given"))
        self.held, shown = dict(held), np.ones(y.size, dtype=bool)
        for own, x in zip(fit.covariates, given.T, strict=True):
            if own is self.along:
                continue
            typical = (
                np.median(x) if isinstance(own, Number) else np.bincount(x.astype(int)).argmax()
            )
            value = self.held.setdefault(own.name, own.shown(np.array([typical]))[0])
            at = encode((own,), as_frame({own.name: value}))[0]
            shown &= (
                np.abs(own.unit(x) - own.unit(at)) < 0.1 if isinstance(own, Number) else x == at
            )
        self.y, self.x = y[shown], given[shown, fit.covariates.index(self.along)]

    def values(self, size: int) -> Floats:
        """Return points along a number, or a factor's levels in the order of their medians."""
        if isinstance(along := self.along, Number):
            if along.period:
                return np.linspace(along.low, along.high, size)
            return along.from_unit(np.linspace(0, 1, size)).clip(along.low, along.high)
        codes = np.arange(len(along.labels), dtype=float)
        return codes[np.argsort(self.fit.ppf(0.5, self.frame(codes)), kind="stable")]

    def frame(self, x: Floats) -> pd.DataFrame:
        """Return rows of covariates at these values."""
        return pd.DataFrame({self.along.name: self.along.shown(x)}).assign(**self.held)

    def labels(self, x: Floats) -> list[str]:
        """Return text for these values."""
        return [_text(value) for value in self.along.shown(x)]

    def densities(self, x: Floats) -> tuple[Floats, Floats]:
        """Return a range of the response, and the density along it at each x."""
        frame = self.frame(x)
        ends = self.fit.ppf([[0.003], [0.997]], frame)
        y = np.linspace(ends.min(), ends.max(), 300)
        return y, self.fit.pdf(y[:, None], frame)


def plot(view: View, ax: Axes | None, kind: Kind, q: Floats, prob: float, color: Any) -> Axes:
    """Draw one kind of picture."""
    if kind not in ("centiles", "heatmap", "ridges"):
        raise ValueError(f"kind must be 'centiles', 'heatmap' or 'ridges'; got {kind!r}")
    if kind == "heatmap" and isinstance(view.along, Factor):
        raise DataError("a heat map needs a numeric covariate; for groups, use kind='ridges'")
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    names = [view.along.name, view.fit.name or "value"]
    if kind == "heatmap":
        _heatmap(view, ax)
    elif kind == "centiles" and isinstance(view.along, Number):
        _curves(view, ax, q, prob, color)
    else:
        names.reverse()
        _ridges(view, ax, color) if kind == "ridges" else _groups(view, ax, q, prob, color)
    ax.set_xlabel(names[0], **_PLAIN)
    ax.set_ylabel(names[1], **_PLAIN)
    held = ", ".join(f"{name} = {_text(value)}" for name, value in view.held.items())
    ax.set_title(held, loc="left", fontsize="medium", **_PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _centiles(view: View, x: Floats, q: Floats, prob: float) -> Floats:
    """Return the values and their limits, with shape (3, levels, points)."""
    table = view.fit.centiles(q, view.frame(x), prob=prob)
    return table.iloc[:, -3:].to_numpy().reshape(x.size, q.size, 3).T


def _curves(view: View, ax: Axes, q: Floats, prob: float, color: Any) -> None:
    x, along = view.values(_POINTS), view.along
    faint = float(np.clip(12 / np.sqrt(view.y.size + 1), 0.15, 0.7))
    ax.scatter(along.shown(view.x), view.y, s=7, color="0.35", alpha=faint, lw=0, rasterized=True)
    curves, last = _centiles(view, x, q, prob), -np.inf
    low, high = curves[0].min(), curves[0].max()
    seen = view.y.clip(low - (high - low) / 3, high + (high - low) / 3)  # outliers get no say
    low, high = seen.min(initial=low), seen.max(initial=high)
    for level, value, lower, upper in zip(q, *curves, strict=True):
        ax.fill_between(along.shown(x), lower, upper, color=color, alpha=0.15, lw=0)
        ax.plot(along.shown(x), value, color=color, lw=2 if level == 0.5 else 1)
        last = max(value[-1], last + 0.04 * (high - low))  # so that labels do not collide
        place: dict[str, Any] = {
            "xycoords": ("axes fraction", "data"),
            "annotation_clip": False,
            "va": "center",
        }
        ax.annotate(f"{100 * level:g}%", (1.01, last), fontsize="small", color=color, **place)
    ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    ax.margins(x=0.01)


def _groups(view: View, ax: Axes, q: Floats, prob: float, color: Any) -> None:
    x = view.values(0)
    rank, size = np.argsort(x), float(np.clip(200 / x.size, 1, 6))
    ax.scatter(view.y, rank[view.x.astype(int)], s=size**2, marker="|", color="0.6", lw=0.5)
    for i, (value, lower, upper) in enumerate(_centiles(view, x, q, prob).swapaxes(0, 1)):
        height, median = np.arange(x.size) + 0.12 * (-1) ** i * (q[i] != 0.5), q[i] == 0.5
        ax.hlines(height, lower, upper, color=color, alpha=0.9 if median else 0.4, lw=size / 4)
        face = color if median else "white"
        ax.plot(value, height, "o", color=color, markerfacecolor=face, markersize=size * 0.8)
    _name_rows(view, ax, x)


def _heatmap(view: View, ax: Axes) -> None:
    x = view.values(2 * _POINTS)
    y, density = view.densities(x)
    norm = PowerNorm(0.6, 0, np.quantile(density.max(axis=0), 0.9))
    mesh = ax.pcolormesh(view.along.shown(x), y, density, norm=norm, cmap="Blues", rasterized=True)
    ax.scatter(view.along.shown(view.x[:1000]), view.y[:1000], s=3, color="0.1", alpha=0.5, lw=0)
    ax.set(xlim=tuple(view.along.shown(x[[0, -1]])), ylim=(y[0], y[-1]))
    ax.figure.colorbar(mesh, ax=ax, label="density", extend="max")


def _ridges(view: View, ax: Axes, color: Any) -> None:
    x = view.values(_RIDGES)
    y, density = view.densities(x)
    heights = (1.5 * density / np.quantile(density.max(axis=0), 0.75)).clip(max=4)
    for row, height in enumerate(heights.T):
        ax.fill_between(y, row, row + height, color="white", lw=0, zorder=-row)
        ax.fill_between(y, row, row + height, color=color, alpha=0.3, lw=0, zorder=-row)
        ax.plot(y, row + height, color=color, lw=1, zorder=-row)
    _name_rows(view, ax, x)


def _name_rows(view: View, ax: Axes, x: Floats) -> None:
    every = -(-x.size // _MAX_LABELS)
    size = "medium" if x.size <= 20 else "x-small"
    ax.set_yticks(np.arange(x.size)[::every], view.labels(x)[::every], fontsize=size, **_PLAIN)


def _text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{value:.4g}" if isinstance(value, float) else str(value)
