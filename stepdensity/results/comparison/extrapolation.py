"""Where two samples hold too little to show a difference."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stepdensity.models.arrays import Floats
from stepdensity.results.answers.questions import Answers

_SURPRISING = 0.002
_THIN = 0.1  # of a fit's mean density


def beyond_the_data(a: Answers, b: Answers, x: Floats, atoms: Sequence[float]) -> NDArray[np.bool_]:
    """Mark the points `x`, and then the `atoms`, at which no difference may be claimed.

    Past its data a fit follows its prior, and two fits of one distribution can there differ by
    orders of magnitude with confidence. So a claim needs values: enough from one sample where the
    other has none. If both share a distribution, m given values all come from the second with
    probability (n₂ / (n₁ + n₂))^m. Nothing is claimed inside an open bucket either.
    """
    thin = _is_thin(a, x) | _is_thin(b, x)
    points = thin & ((x < min(a.seen[0], b.seen[0])) | (x > max(a.seen[1], b.seen[1])))
    masses = np.zeros(len(atoms), dtype=bool)
    for fit, other in ((a, b), (b, a)):
        size, other_size = (side.recording.parts[0].sum() for side in (fit, other))
        enough = -np.log(_SURPRISING) / np.log1p(size / other_size) / other_size
        (low, high), known = fit.seen, fit.distribution.known
        points |= (x < known[0]) | (x > known[1])
        points |= thin & (x < low) & (other.cdf(low) < enough)
        points |= thin & (x > high) & (other.sf(high) < enough)
        masses |= (other.pmf(atoms) < enough) & ~np.isin(atoms, fit.distribution.atoms)
    return np.append(points, masses)


def _is_thin(fit: Answers, x: Floats) -> NDArray[np.bool_]:
    heights = fit.distribution.mean_heights
    masses = heights * np.diff(fit.distribution.edges)
    return fit.pdf(x) * masses.sum() <= _THIN * heights @ masses
