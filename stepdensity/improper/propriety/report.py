"""The answer of the propriety check."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from stepdensity.inference.bridge import LogEstimate
from stepdensity.models.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

type Verdict = Literal["improper", "no divergence found", "inconclusive"]

_COLOURS = {"finite": "0.65", "unknown": "C1", "infinite": "C3"}
_PLOTTED_DEPTH = 12  # powers of ten


@dataclass(frozen=True)
class Profile:
    """Mass against distance along one walk.

    Attributes
    ----------
    label : str
        The parameter that was walked, and which way: "tau → 0", for example.
    distance : ndarray
        From the start, on the parameter's unconstrained scale. Towards a pole, it is one over the
        distance left.
    log_mass : ndarray
        A lower bound on the log mass per unit of log distance.
    mass : {"finite", "infinite", "unknown"}
        What the walk shows of the total.
    """

    label: str
    distance: Floats
    log_mass: Floats
    mass: str


@dataclass(frozen=True, repr=False)
class ProprietyReport:
    """Whether μ₀, the integral of prior times likelihood, is finite at the observed data.

    Attributes
    ----------
    verdict : {"improper", "no divergence found", "inconclusive"}
    reason : str
        The grounds for the verdict.
    direction : dict or None
        For "improper", maps each escaping variable's name to its displacement on its unconstrained
        scale: a float or an array, with largest magnitude 1 overall. Negative means downwards.
    limits : dict or None
        For "improper", maps each escaping element to where it is heading: `{"tau": 0.0}`.
    estimate : LogEstimate or None
        log μ₀ and its standard error, where they can be trusted. An improper prior's arbitrary
        constant is part of it, so it gives no Bayes factor.
    profiles : tuple of Profile
        The walks.
    """

    verdict: Verdict
    reason: str
    direction: dict[str, float | Floats] | None = None
    limits: dict[str, float] | None = None
    estimate: LogEstimate | None = None
    profiles: tuple[Profile, ...] = field(default=())

    @property
    def log_mu0(self) -> float | None:
        """The estimate of log μ₀, or None where there is none to trust."""
        return None if self.estimate is None else self.estimate.value

    @property
    def se(self) -> float | None:
        """The standard error of `log_mu0`."""
        return None if self.estimate is None else self.estimate.se

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot mass against distance for every walk. A line that never falls has infinite mass.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        """
        import matplotlib.pyplot as plt

        if ax is None:
            _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
        shown = [profile for profile in self.profiles if len(profile.distance)]
        notable = [profile for profile in shown if profile.mass != "finite"] or shown
        level = max((profile.log_mass[0] for profile in notable), default=0.0)
        legend: dict[str, Line2D] = {}
        bottom, top = -1.0, 0.0
        for profile in sorted(shown, key=lambda profile: list(_COLOURS).index(profile.mass)):
            heights = (profile.log_mass - level) / np.log(10)
            (line,) = ax.plot(
                profile.distance / profile.distance[0], heights, ".-", color=_COLOURS[profile.mass]
            )
            name = "walks of finite mass" if profile.mass == "finite" else profile.label
            if len(legend) < 6:
                legend[name.replace("$", r"\$")] = line
            bottom, top = min(bottom, heights.min()), max(top, heights.max())
        ax.set_xscale("log")
        bottom = max(bottom, -max(_PLOTTED_DEPTH, top / 2))
        ends = [
            (p.distance / p.distance[0])[(p.log_mass - level) / np.log(10) > bottom].max(initial=1)
            for p in shown
        ]
        ax.set(
            xlim=(0.8, 4 * max(ends, default=1)),
            ylim=(bottom, 1 + 1.1 * top),
            xlabel="distance, in first steps",
            ylabel="log₁₀ relative mass per doubling",
            title=self.verdict,
        )
        if legend:
            ax.legend(legend.values(), legend.keys(), frameon=False)
        return ax
