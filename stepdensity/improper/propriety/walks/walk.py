"""Follow one coordinate outwards, refitting all the others, and record the mass on the way."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from stepdensity.improper.propriety.target import EPSILON, SMALL, Parts
from stepdensity.improper.propriety.walks import arrowhead
from stepdensity.improper.propriety.walks.anchor import Anchor
from stepdensity.improper.propriety.walks.elbo import Approximation, Slice
from stepdensity.models.arrays import Floats

HORIZON = 1e100  # in first steps
MAX_ROUNDING = 0.03
ABYSS = 1e8  # nats below the peak, where even a plateau is a wall in all but name
_FALLING_HORIZON = 1e9
_OVERFLOW = 150  # exp(x) to the fourth power leaves floating point soon after
_MAX_STATIONS = 90

type Ending = Literal["horizon", "abyss", "precision", "edge", "wall", "lost"]


@dataclass(frozen=True)
class Station:
    """The slice at one distance from the walk's origin."""

    distance: float
    gaussian: Approximation
    log_mass: float
    rounding: float
    converged: bool
    parts: Parts

    @property
    def log_shell(self) -> float:
        """The log mass per unit of log distance."""
        return self.log_mass + np.log(self.distance)


@dataclass(frozen=True)
class Walk:
    """The stations along one coordinate, in one direction, and why there are no more."""

    space: Slice
    index: int
    sign: int
    stations: list[Station]
    ending: Ending
    pole: float | None = None  # where a walk inwards is heading

    def widths(self, station: Station) -> Floats:
        """Return the standard deviation of every coordinate at a station."""
        return np.insert(station.gaussian.widths, self.index, 0.0)


def walk(anchor: Anchor, index: int, sign: int, *, pole: float | None = None) -> Walk:
    """Walk away from the anchor or, on the side of it that `sign` gives, in towards a pole."""
    space, origin, slope, width = _condition(anchor, index)
    first = min(width, 1.0) if space.target.is_transformed[index] else width
    if pole is not None:
        origin = replace(origin, mean=np.where(np.arange(len(slope)) == index, pole, origin.mean))
    stations: list[Station] = []
    distance, setbacks = first, 0
    ending: Ending = "lost"
    while len(stations) < _MAX_STATIONS:
        position = origin.mean[index] + sign * distance
        if _is_sketched(space, index, stations):
            starts = [stations[-1].gaussian, origin]
        else:
            starts = _guesses(origin, sign * slope, stations, distance)
        station = _visit(space, index, position, distance, starts, stations)
        if isinstance(station, str):
            ending, setbacks = station, setbacks + 1
            last = stations[-1].distance if stations else first / 100
            if setbacks > 4 or abs(distance - last) < min(1, 0.3 * last) or _has_vanished(stations):
                break
            distance = np.sqrt(last * distance)
            continue
        stations.append(station)
        depth = max(s.log_shell for s in stations) - station.log_shell
        gone = max(distance / first, first / distance)
        if depth > ABYSS:
            ending = "abyss"
            break
        if gone >= HORIZON or (gone >= _FALLING_HORIZON and _has_vanished(stations)):
            ending = "horizon"
            break
        if sum(not s.converged for s in stations[-4:]) == 4 and (depth < 3 or depth > 100):
            ending = "precision" if _is_spent(station) else "lost"
            break
        ratio = _next_ratio(space, index, stations, gone, setbacks)
        distance = distance * ratio if pole is None else distance / ratio
    return Walk(space, index, sign, stations, ending, pole)


def _is_spent(station: Station) -> bool:
    """Whether floating point is giving out, which is then why a fit fails."""
    return station.parts.largest_exponent > _OVERFLOW or station.rounding > 1e-7


def is_careful(space: Slice, index: int) -> bool:
    """Whether to take short steps and fit each precisely, however far the mass has fallen.

    A latent scale's pole can overtake a falling prior, but a rough fit would lose track of it.
    """
    return space.target.has_latent_poles and bool(space.target.is_transformed[index])


def _is_hurried(space: Slice, index: int) -> bool:
    """Whether to take long steps: a large model has many coefficients, and each slice is dear."""
    return space.target.size > SMALL and not space.target.is_transformed[index]


def _is_sketched(space: Slice, index: int, stations: list[Station]) -> bool:
    """Whether to stop refitting. A sketch still shows a plateau, and fitting resumes there."""
    return _is_hurried(space, index) and _has_vanished(stations)


def _has_vanished(stations: list[Station]) -> bool:
    """Whether the mass is far down, and still falling."""
    shells = [station.log_shell for station in stations]
    return len(shells) > 1 and shells[-1] < min(shells[-2] - 1, max(shells) - 30)


def _next_ratio(
    space: Slice, index: int, stations: list[Station], gone: float, setbacks: int
) -> float:
    large, vanished = space.target.size > SMALL, _has_vanished(stations)
    distance = stations[-1].distance
    if space.target.is_transformed[index] and distance < 40:
        careful = is_careful(space, index) and distance < 16
        return min(1.4 if setbacks else 2.0, 1 + (0.75 if careful else 3) / distance)
    if _is_logarithmic(space, index, stations):  # precision runs out within a few doublings
        if 1.5 < distance < 40:
            return 2.0 if large and vanished else min(2.0, 1 + 3 / distance)
        if 40 <= distance < _OVERFLOW + 20 and not vanished:
            return 1 + 12 / distance
    if setbacks:
        return 1.4 if gone < 1e3 else 2.0
    if vanished:
        return float(np.clip(gone, 4, 1e3)) if large else 4.0
    if gone > 1e3:
        return 10.0 if gone < 1e15 else 1e6
    return 12.0 if _is_hurried(space, index) else 2.0


def _is_logarithmic(space: Slice, index: int, stations: list[Station]) -> bool:
    """Whether the walked coordinate is, or acts as, the logarithm of something."""
    first, last = stations[0], stations[-1]
    growth = abs(last.parts.largest_exponent - first.parts.largest_exponent)
    return bool(space.target.is_transformed[index] or growth > (last.distance - first.distance) / 4)


def _condition(anchor: Anchor, index: int) -> tuple[Slice, Approximation, Floats, float]:
    """Return the slice, its Gaussian, the others' regression on a coordinate, and its width."""
    gaussian = anchor.fit.gaussian
    factor, slope = arrowhead.condition(gaussian.factor, index)
    space = replace(anchor.space, free=np.delete(anchor.space.free, index))
    return space, replace(gaussian, factor=factor), slope, gaussian.widths[index]


def _guesses(
    origin: Approximation, slope: Floats, stations: list[Station], distance: float
) -> list[Approximation]:
    """Guess the next slice: the others may stay, let go, or follow in line or on a log scale."""
    guesses = [origin, replace(origin, mean=origin.mean + distance * slope)]
    if not stations:
        return guesses
    last = stations[-1].gaussian
    if len(stations) == 1:
        return [last, *guesses]
    near, far = stations[-2].distance, stations[-1].distance
    in_line, in_log = (distance - far) / (far - near), np.log(distance / far) / np.log(far / near)
    before = stations[-2].gaussian
    move = last.mean - before.mean
    growth = (last.widths / before.widths)[:, None]
    paces = [in_line, in_log]
    if len(stations) > 2:
        # Each coordinate keeps to the pace that describes its last two moves the better.
        nearer = stations[-3]
        earlier = before.mean - nearer.gaussian.mean
        by_line = earlier * (far - near) / (near - nearer.distance)
        by_log = earlier * np.log(far / near) / np.log(near / nearer.distance)
        paces.append(np.where(np.abs(by_line - move) < np.abs(by_log - move), in_line, in_log))
        # Or it gathers speed exponentially, as a function of a scale does along its logarithm.
        speedup = np.abs(move / by_line) ** ((distance - near) / (far - nearer.distance))
        paces.append(
            np.where(
                np.isfinite(speedup) & (speedup > 2) & (np.abs(by_line) > 10), in_line * speedup, 0
            )
        )
    factors = [last.factor, last.factor * growth**in_log, last.factor * growth**in_line]
    means = [last.mean, *(last.mean + pace * move for pace in paces)]
    return [Approximation(mean, factor) for mean in means for factor in factors] + guesses


def _visit(
    space: Slice,
    index: int,
    position: float,
    distance: float,
    starts: list[Approximation],
    stations: list[Station],
) -> Station | Ending:
    """Fit the slice at a position, from the best of the starts, or say why that cannot be done."""
    here = np.arange(space.target.size) == index
    starts = [replace(start, mean=np.where(here, position, start.mean)) for start in starts]
    heights = np.array([space.glance(start) for start in starts])
    start = starts[np.argmax(heights >= heights.max() - 1e-3)]  # the simplest of the best
    if space.walls and heights.max() == -np.inf:
        start = _inside(space, starts)
    level = stations[-1].log_shell - np.log(distance) if stations else -np.inf
    # A sudden drop may only mean that the fit has slipped off a ridge, so it must be precise.
    on_plateau = len(stations) > 2 and stations[-1].log_shell > stations[-2].log_shell - 0.1
    sketch = None
    if _is_sketched(space, index, stations):
        sketch = space.sketchy().assess(replace(start, mean=space.target.reassigned(start.mean)))
    if sketch and sketch.log_mass < level - 1:  # a sketch is too rough to show anything but a fall
        space, fit = space.sketchy(), sketch
    elif is_careful(space, index):
        fit = space.fit(start, tolerance=lambda _: 1e-3, rounds=30)
    elif on_plateau:
        fit = space.fit(start)
    else:
        expected = level if len(stations) > 1 else heights.max() + 100
        share = 0.002 if space.walls else 0.02  # a narrow fit understates what it has to gain
        # Local coordinates can take for ever to settle, and far down it is the trend that counts.
        is_brief = space.target.dense < space.target.size and _has_vanished(stations)
        fit = space.fit(
            start,
            tolerance=lambda log_mass: share * (expected - log_mass),
            rounds=3 if is_brief else 12,
        )

    parts = space.target.parts(fit.gaussian.mean)
    overflows = parts.largest_exponent > _OVERFLOW
    rounding = parts.rounding + EPSILON * abs(position) / distance
    if fit.objective == -np.inf:
        if rounding < MAX_ROUNDING and space.walls.exclude(fit.gaussian.mean):
            return "edge"
        spent = (overflows and parts.potential > -np.inf) or rounding > 1 or fit.log_mass == np.inf
        return "precision" if spent else "wall"
    blur, drop = space.rounding(fit.gaussian), level - fit.log_mass
    rounding += blur + space.noise(fit.gaussian)
    was_blurred = bool(stations) and stations[-1].rounding > 1e-7 and not _has_vanished(stations)
    # Rounding matters little beside a huge drop, unless it is what caused the drop.
    too_rough = blur > MAX_ROUNDING or rounding > MAX_ROUNDING * max(1, 0 if was_blurred else drop)
    if too_rough or (on_plateau and stations[-1].converged and drop > 1 and not fit.converged):
        spent = overflows or was_blurred or space.rounding(start) + parts.rounding > 1e-9
        return "precision" if spent else "lost"
    return Station(distance, fit.gaussian, fit.log_mass, rounding, fit.converged, parts)


def _inside(space: Slice, starts: list[Approximation]) -> Approximation:
    """Look for a point of the slice that is within the walls, ever further from the guesses."""
    points = np.array([start.mean for start in starts])
    for spread in np.geomspace(1, 1e8, 17):
        if (heights := space.target.log_density(points)).max() > -np.inf:
            return replace(starts[0], mean=points[heights.argmax()])
        points = space.points(starts[0], spread * space.nodes)
    return starts[0]
