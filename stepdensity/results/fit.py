"""The result of `stepdensity.fit`."""

from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from stepdensity.data import Recording, Tally
from stepdensity.errors import DataError
from stepdensity.inference.bands import BandKind
from stepdensity.inference.groups import updated_prior
from stepdensity.inference.sampling import Method, sampled_model
from stepdensity.models import SimpleRandomDensity
from stepdensity.models.arrays import Seed
from stepdensity.pipeline import estimate
from stepdensity.priors.automatic import AutomaticPrior
from stepdensity.priors.choice import PriorOption
from stepdensity.progress import progress
from stepdensity.results import rows
from stepdensity.results.answers.estimate import Estimate
from stepdensity.results.answers.summary import Summary, summarise_fit
from stepdensity.results.dashboard.checks import PredictiveCheck, cautions
from stepdensity.results.dashboard.page import dashboard
from stepdensity.results.shrinkage import true_values
from stepdensity.results.storage import saving as storage
from stepdensity.results.survival.questions import SurvivalAnswers

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.axes import Axes

    from stepdensity.results.plots.fits import PlotKind


class Fit(SurvivalAnswers):
    """An estimated distribution with its uncertainty, in the data's units.

    Made by `stepdensity.fit`, `fit_counts` and `load`. `pmf`, `cdf`, `sf`, `ppf` and `rvs` describe
    the next row of the column, as it would be recorded, and `pdf` the smooth shape underneath. They
    behave as a frozen SciPy distribution's do. `quantile`, `probability`, `expectation`, `mean`,
    `std` and `entropy` return an `Estimate`, which is a value with a credible interval.

    Attributes
    ----------
    n : int
        The number of values used.
    name : str or None
        The column's name.
    idata : xarray.DataTree
        The draws, for ArviZ. `posterior["heights"]` has the dimensions (chain, draw, bin), and
        each draw integrates to one. Where there are atoms, `posterior["atom_masses"]` has theirs.
    """

    def __init__(
        self, idata: xr.DataTree, recording: Recording, recipe: storage.Recipe | None = None
    ) -> None:
        super().__init__(idata, recording)
        self._recipe = recipe

    @classmethod
    def from_tally(
        cls,
        tally: Tally,
        *,
        prior: PriorOption = None,
        method: Method = "nuts",
        seed: Seed = None,
        progressbar: bool | None = None,
    ) -> Self:
        """Fit counted data. The options are those of `stepdensity.fit`."""
        with progress("Fitting", enabled=progressbar):
            idata, recording = estimate(tally, prior=prior, method=method, seed=seed)
        return cls(idata, recording, storage.Recipe(tally, prior, method))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was found in the data and done about it, and why the answers may be off."""
        ess = self.idata.attrs.get("min_ess", float("inf"))
        doubts = *self.recording.cautions, *cautions(self.idata, PredictiveCheck.of(self), ess)
        return *self.recording.notes, *(f"Caution: {doubt}." for doubt in doubts)

    @property
    def tally(self) -> Tally:
        """The counted data, which `update` adds to."""
        return self._known_recipe.tally

    @cached_property
    def model(self) -> "pm.Model | None":
        """The PyMC model that was sampled; None where the data are all atoms."""
        return sampled_model(self.idata) if self.edges.size else None

    def as_prior(self) -> SimpleRandomDensity:
        """Return the posterior as one Δ(m + Σc, Σ), that of the most probable candidate."""
        return updated_prior(self.idata)

    def log_likelihood(self, x: Any) -> xr.DataArray:
        """Return each draw's log density, or an atom's log probability, for each row of `x`."""
        return rows.log_likelihood(self.idata, self.recording, x)

    def loo(self, x: Any = None) -> Any:
        """Return what `az.loo` would, for a sample of any size.

        `az.compare` takes the result if the rows' order is known. Where `idata` has no
        `log_likelihood` group, that needs `x`, the values that were fitted.
        """
        return rows.loo(self.idata, self.recording, x)

    def add_predictive(self, x: Any = None, *, seed: Seed = None) -> None:
        """Give `idata` the groups for ArviZ's predictive and LOO-PIT plots. `x` is as for `loo`."""
        rows.add_predictive(self.idata, self.recording, x, seed)

    @cached_property
    def prior(self) -> PriorOption:
        """The prior that was given, or else the automatic one, whose `draw` gives heights.

        None where the data are all atoms, or the prior cannot be rebuilt.
        """
        observations = self.recording.observations
        if observations is None or self._recipe is None:
            return None
        if self._recipe.prior is not None:
            return self._recipe.prior
        prior = AutomaticPrior.of(observations)
        same = prior.edges.size == self.edges.size and np.allclose(prior.edges, self.edges, atol=0)
        return prior if same else None

    def true_values(
        self,
        x: Any,
        *,
        error: Any = None,
        trials: Any = None,
        exposure: Any = None,
        prob: float = 0.95,
    ) -> Estimate:
        """Estimate the true value behind each reading that was fitted, shrunk toward the others.

        Give the `error` of readings, or the `trials` or `exposure` of counts. The value is the
        posterior mean, and the interval allows for not knowing the distribution.
        """
        return true_values(
            self.distribution, x, prob, error=error, trials=trials, exposure=exposure
        )

    def update(
        self,
        x: Any,
        *,
        frequencies: Any = None,
        weights: Any = None,
        cumulative: bool | None = None,
        seed: Seed = None,
        progressbar: bool | None = None,
        **stated: Any,
    ) -> Self:
        """Return a new fit of the old data and `x` together; this one is unchanged.

        Counts are sufficient (Theorem 3.2), so the old values are not needed. The options of the
        first fit still hold. The automatic partition grows to take in new values; with an explicit
        prior, values outside its partition are refused. `x` may also be a pair of counts and edges,
        or a `Tally` of the new values. What is `stated` of them is as for `stepdensity.fit` and
        `fit_rates`; for intervals, `x` holds the lower ends and `upper=` the others.
        """
        tally, prior, method = self._known_recipe
        with progress("Updating", enabled=progressbar):
            tally = tally.extended(
                x, frequencies=frequencies, weights=weights, cumulative=cumulative, **stated
            )
            return self.from_tally(
                tally, prior=prior, method=method, seed=seed, progressbar=progressbar
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, for `stepdensity.load` or ArviZ.

        A file already at `path` is replaced only once the new one is complete.
        """
        storage.write(path, self.idata, self.recording, self._recipe)

    def summary(
        self,
        *,
        prob: float = 0.95,
        notes: bool = True,
        quantiles: ArrayLike = (),
        above: ArrayLike = (),
        below: ArrayLike = (),
    ) -> Summary:
        """Return the main answers, and the `notes`, as text that is a table in a notebook.

        It gains a row for each of `quantiles`, P(X > x) for each x in `above`, and P(X ≤ x) for
        each x in `below`.
        """
        return summarise_fit(self, prob, notes=notes, quantiles=quantiles, above=above, below=below)

    def to_dict(self, *, prob: float = 0.95) -> dict[str, Any]:
        """Return the summary as plain values for JSON, with None for an infinite limit."""
        return self.summary(prob=prob).to_dict()

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: "PlotKind | None" = None,
        band: BandKind | None = "pointwise",
        prob: float = 0.95,
        reference: Any = None,
        log: bool | None = None,
        histogram: bool = True,
        color: Any = None,
        label: str | None = None,
    ) -> "Axes":
        """Draw the fit, and return the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        kind : {"density", "pmf", "steps", "draws", "cdf", "sf", "hazard", "qq"}, optional
            The smooth estimate, the recorded values' probabilities, the step estimate, a few
            posterior draws, the distribution function, or the quantiles against those of
            `reference`. By default it is "pmf" for counts or a few levels, and otherwise "density".
        band : {"pointwise", "simultaneous", "hdi", "ball"} or None
        prob : float
        reference : distribution, optional
            Anything with `pdf`, `pmf`, `cdf` or `ppf`, as the plot needs: a frozen SciPy
            distribution or another fit. The Q-Q plot's default is a normal with the same quartiles.
        log : bool, optional
            Whether the data's axis is logarithmic. By default it is for heavy tails.
        histogram : bool
            Whether the data show faintly behind a density.
        color, label : optional
            For the estimate.
        """
        from stepdensity.results.plots.fits import Style, plot_fit  # Matplotlib is slow to import

        style = Style(band, prob, color, label, histogram)
        return plot_fit(self, ax, kind, style, reference=reference, log=log)

    def dashboard(self, path: str | PathLike[str]) -> None:
        """Write a self-contained HTML page that says whether the fit can be trusted, and why."""
        dashboard(self, path)

    @property
    def _known_recipe(self) -> storage.Recipe:
        if self._recipe is None:
            raise DataError(
                "this fit cannot be updated, because its prior is not known: it was made from "
                "draws, or saved with a prior of your own class. Fit the data again with sd.fit"
            )
        return self._recipe

    def __repr__(self) -> str:
        name = f" of {self.name!r}" if self.name else ""
        atoms = f", atoms={size}" if (size := self.recording.atoms.values.size) else ""
        return f"<Fit{name}: n={self.n:,}, bins={self.counts.size}{atoms}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.idata, self.recording, self._recipe)  # without what is cached


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It answers as the original did, and can be updated.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or needs a newer stepdensity.
    """
    fit = Fit(*storage.read(path))
    rows.restore(fit.idata, fit.recording)
    return fit
