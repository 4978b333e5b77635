"""Regions of the positive quadrant, as a range of z = y/x and, at each z, a range of x."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stepdensity.improper.power_law import log_ends
from stepdensity.improper.quadrature import panel_edges
from stepdensity.improper.regions import Box, Interval, Ratios
from stepdensity.models.arrays import Floats

MAX_LOG_RATIO = 100.0
_LINE = (-np.inf, np.inf)


@dataclass(frozen=True)
class Sector:
    """The limits of log x, log y and log z in a `Box` or a set of `Ratios`."""

    log_x: Interval
    log_y: Interval
    log_z: Interval

    @classmethod
    def of(cls, region: Box | Ratios) -> "Sector | None":
        """Describe a region; None if it has no area inside the quadrant."""
        if not isinstance(region, Box | Ratios):
            raise TypeError(f"ExponentialRatio takes a Box or a set of Ratios; got {region!r}")
        sides = region.sides if isinstance(region, Box) else (region.x, region.z)
        if len(sides) != 2:
            raise ValueError(f"ExponentialRatio needs a box with 2 sides; got {len(sides)}")
        (x0, x1), (low, high) = log_ends(np.maximum(sides, 0)).tolist()
        if x0 == x1 or low == high:
            return None
        if isinstance(region, Ratios):
            return cls((x0, x1), _LINE, (low, high))
        return cls((x0, x1), (low, high), (low - x1, high - x0))

    def log_x_range(self, log_z: Any, xp: Any = np) -> tuple[Any, Any]:
        """Return the limits of log x along a ray. `xp` is NumPy or pytensor.tensor."""
        (x0, x1), (y0, y1) = self.log_x, self.log_y
        return (
            xp.maximum(x0, y0 - log_z) if np.isfinite(y0) else x0,
            xp.minimum(x1, y1 - log_z) if np.isfinite(y1) else x1,
        )

    def log_z_edges(self) -> Floats:
        """Return edges of panels that cover log z, and meet at the rays through any corners."""
        corners = [y - x for x in self.log_x for y in self.log_y]
        bends = np.array([t for t in (*corners, *self.log_z) if np.isfinite(t)])
        check_log_ratio(bends)
        low, high = np.clip(self.log_z, -1.5 * MAX_LOG_RATIO, 1.5 * MAX_LOG_RATIO)
        return np.union1d(panel_edges(low, high, 4), bends)


def check_log_ratio(log_z: Floats) -> None:
    """Refuse ratios beyond the reach of the tabulated prior."""
    if (np.abs(log_z) > MAX_LOG_RATIO).any():
        raise ValueError("y/x must lie between 1e-43 and 1e43; change the units of x or y")
