"""The simple random density Δ(m, Σ) of Definition 2.3."""

from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from stepdensity.models.arrays import check_counts
from stepdensity.models.lognormal import ConditionedLognormal

if TYPE_CHECKING:
    import pymc as pm


class SimpleRandomDensity(ConditionedLognormal):
    """Δ(m, Σ): a random step density whose heights are lognormal, given that they integrate to 1.

    Give either `cov`, or `factor` and `level_variance`, which stand for Σ = F Fᵀ + v 11ᵀ. The
    second form needs no inverse, and its cost grows with the factor's columns, not with k².

    Parameters
    ----------
    edges : array_like, shape (k + 1,)
        The partition. Bins may be unequal.
    mu : float or array_like, shape (k,)
        The mean m of the log-heights before conditioning. It has units: the paper's m = 1 suits
        an interval of length one.
    cov : array_like, shape (k, k)
        Σ. It may be singular if the constant vector is in its range.
    factor : array_like, shape (k, r)
    level_variance : float

    Examples
    --------
    >>> prior = SimpleRandomDensity([0, 0.5, 1], mu=1.0, cov=[[1, 0], [0, 1]])
    >>> prior.update([3, 1]).mu.round(6)
    array([4., 2.])
    """

    def to_pymc(
        self,
        counts: ArrayLike | None = None,
        *,
        form: Literal["transform", "potential"] = "transform",
    ) -> "pm.Model":
        """Return a PyMC model of the `heights`, given `counts` if there are any.

        Parameters
        ----------
        counts : array_like, shape (k,), optional
        form : {"transform", "potential"}
            How the heights are held to the hyperplane. Both give the same distribution.
        """
        from stepdensity.models.pymc.forms import build_model  # PyMC is slow to import

        return build_model(self, check_counts(counts, self.k), form)
