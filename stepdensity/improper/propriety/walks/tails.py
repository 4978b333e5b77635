"""Read a walk: does the mass along it run out, or is it infinite?

The mass beyond a distance t is the integral of the shell mass over log t. So it is finite if log
shell mass falls steadily against log t, and infinite if it never falls.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np

from stepdensity.improper.propriety.target import Block
from stepdensity.improper.propriety.walks.walk import Station, Walk, is_careful
from stepdensity.models.arrays import Floats

DECAYING_SLOPE = -0.25
_SLOPE_NOISE = 5e-4
_PRECISE = 2e-5  # rounding, in nats, that leaves slopes good to within that noise
_OVERRULED = 50  # nats by which a prior has fallen once it has plainly had its say

_UNFINISHED = {
    "wall": "the density drops to zero, at what may be a wall or an underflow",
    "lost": "the fit to the other parameters did not converge",
    "abyss": "the density drops by a huge amount, as at a wall",
}


@dataclass(frozen=True)
class Finding:
    """What a walk shows. `doubt` says why, where it settles nothing."""

    walk: Walk
    mass: Literal["finite", "infinite", "unknown"]
    doubt: str = ""


def read(walk: Walk) -> Finding:
    """Judge a walk. Anything short of a steady trend, measured precisely, is "unknown"."""
    if walk.ending == "edge" or _decays(walk):
        return Finding(walk, "finite")
    tail = witness(walk)
    if len(tail) == 4 and walk.ending != "wall" and _is_bounded_by_its_prior(walk, tail):
        return Finding(walk, "finite")
    doubt = _doubt(walk, tail)
    return Finding(walk, "unknown", doubt) if doubt else Finding(walk, "infinite")


def witness(walk: Walk) -> list[Station]:
    """Return the last four stations that were measured precisely."""
    return [s for s in walk.stations if s.converged and s.rounding < _PRECISE][-4:]


def slopes(stations: list[Station]) -> Floats:
    """Return the slopes of log shell mass against log distance, in the direction of travel."""
    log_distances = np.log([station.distance for station in stations])
    return np.diff([station.log_shell for station in stations]) / np.abs(np.diff(log_distances))


def escaping(walk: Walk) -> Floats:
    """Return each coordinate's last displacement, or 0 where it is settling down."""
    tail = witness(walk)
    moves = np.diff([station.gaussian.mean for station in tail], axis=0)
    total = moves.sum(axis=0)
    steady = (moves * total > 0).all(axis=0) & (np.abs(moves[-1]) > 0.25 * np.abs(moves[0]))
    rounding = np.where(walk.space.target.is_transformed, 0, 1e-9 * np.abs(total).max())
    noticeable = np.abs(total) > 0.1 * np.maximum(walk.widths(tail[0]), rounding)
    # A coordinate that converges on a value does so within ever fewer of its first widths.
    moving = steady & noticeable & (np.abs(moves[-1]) > 0.05 * walk.widths(tail[-1]))
    moving[walk.index] = True
    return np.where(moving, moves[-1], 0.0)


def _decays(walk: Walk) -> bool:
    stations = list(walk.stations)
    while len(stations) > 2 and _is_uninformative(walk, *stations[-2:]):
        stations.pop()
    shells = np.array([station.log_shell for station in stations])
    if len(shells) < 2:
        return False
    depth, recent = shells.max() - shells[-1], slopes(stations)[-2:]
    if is_careful(walk.space, walk.index) and _may_be_overtaken(walk):
        return False
    if walk.ending == "abyss":
        return _is_smooth_fall(walk)
    if recent[-1] > DECAYING_SLOPE:
        return False
    if depth > 30:
        return walk.ending != "lost" or bool((recent < DECAYING_SLOPE).all())
    steady = (recent < DECAYING_SLOPE).all() and all(s.converged for s in stations[-2:])
    return bool(steady and walk.ending in ("horizon", "precision") and depth > 2)


def _is_uninformative(walk: Walk, before: Station, last: Station) -> bool:
    """Whether a step is lost in rounding, or is a fit that jammed against a wall, far down."""
    peak = max(station.log_shell for station in walk.stations)
    is_jammed = bool(walk.space.walls) and not last.converged and last.log_shell < peak - 100
    rise = last.log_shell - before.log_shell
    return (is_jammed and rise > 0) or abs(rise) < 30 * last.rounding


def _may_be_overtaken(walk: Walk) -> bool:
    """Whether the walk lost its way, or gave out while the likelihood was still climbing."""
    before, last = walk.stations[-2:]
    is_climbing = last.parts.likelihood - before.parts.likelihood > 10
    return walk.ending == "lost" or (walk.ending != "abyss" and is_climbing)


def _is_smooth_fall(walk: Walk) -> bool:
    """Whether the last drop is more than a step down to a large constant, in place of -inf."""
    last = walk.stations[-1].gaussian.mean
    further = last + walk.sign * walk.stations[-1].distance * (np.arange(len(last)) == walk.index)
    here, there = walk.space.target.log_density(np.array([last, further]))
    return not abs(there - here) < 1e-6 * abs(here) or walk.stations[-2].log_shell < (
        max(station.log_shell for station in walk.stations) - 30
    )


def _doubt(walk: Walk, tail: list[Station]) -> str:
    """Say what stops a walk from being a witness to infinite mass, if anything."""
    if walk.ending in _UNFINISHED:
        return _UNFINISHED[walk.ending]
    if len(tail) < 4 or not _is_far(walk, tail):
        return "floating-point precision ran out before the tail was reached"
    trend = slopes(tail)
    if trend.min() < -_SLOPE_NOISE:
        return f"the mass falls too slowly to tell (slope {trend[-1]:.2g} against log distance)"
    # Within a short walk, a density that falls at all may be falling exponentially.
    sagging = not _is_long(walk, tail) and trend[-1] < min(
        1 - _SLOPE_NOISE, trend[-2] + _SLOPE_NOISE
    )
    if sagging or _bends_down(tail) or _falls_later(walk, tail):
        return "the mass grows ever more slowly, and may fall beyond the reach of floating point"
    for block in _against_their_priors(walk, tail):
        if not (_outgrows_prior(block, tail) and _prior_has_had_its_say(walk, block, tail)):
            return f"{block.name} has a proper prior, which may take hold further out"
    return ""


def _is_long(walk: Walk, tail: list[Station]) -> bool:
    return abs(np.log(tail[-1].distance / walk.stations[0].distance)) > np.log(1e4)


def _is_far(walk: Walk, tail: list[Station]) -> bool:
    """Whether the walk has covered orders of magnitude, of its coordinate or of an exponential."""
    first, last = walk.stations[0], tail[-1]
    if _is_long(walk, tail):
        return True
    exponential = walk.space.target.is_transformed[walk.index] and last.distance >= 8
    return bool(exponential or last.parts.largest_exponent - first.parts.largest_exponent >= 8)


def _bends_down(tail: list[Station]) -> bool:
    trend = slopes(tail)
    before, last = np.diff(trend)
    if last < -_SLOPE_NOISE * max(1, trend[-1]):
        # A transient dies away quickly, and leaves a density that is not itself falling.
        return not (last > before / 3 and trend[-1] + last > 1 - _SLOPE_NOISE)
    if trend[-1] > 1.2 * max(1, trend[-2]):
        # Exponential growth hides a slowdown on the log scale.
        rates = np.diff([s.log_mass for s in tail]) / np.abs(np.diff([s.distance for s in tail]))
        before, last = np.diff(rates)
        return bool(last < min(-_SLOPE_NOISE * abs(rates[-1]), before / 2))
    return False


def _falls_later(walk: Walk, tail: list[Station]) -> bool:
    """Whether the rougher stations after the witness fall short by more than rounding explains."""
    *_, before, last = tail
    scale = np.log if _is_long(walk, tail) else float
    rate = (last.log_mass - before.log_mass) / (scale(last.distance) - scale(before.distance))
    for station in takewhile(lambda station: station is not last, reversed(walk.stations)):
        expected = rate * (scale(station.distance) - scale(last.distance))
        shortfall = expected - (station.log_mass - last.log_mass)
        if not station.converged:
            shortfall = min(shortfall, last.log_shell - station.log_shell)
        if shortfall > 0.01 + 0.001 * abs(expected) + 10 * station.rounding:
            return True
    return False


def _against_their_priors(walk: Walk, tail: list[Station]) -> list[Block]:
    """Return the variables that leave a proper prior behind: they escape, but not its parents."""
    leaving = _leaving(walk, tail)
    return [
        block
        for block in walk.space.target.blocks
        if block.name in leaving and block.has_proper_prior and not block.parents & leaving
    ]


def _leaving(walk: Walk, tail: list[Station]) -> set[str]:
    spreading = walk.widths(tail[-1]) > 2 * walk.widths(tail[0])
    moving = (escaping(walk) != 0) | spreading
    return {walk.space.target.block_of[index].name for index in np.flatnonzero(moving)}


def _outgrows_prior(block: Block, tail: list[Station]) -> bool:
    """Whether the mass grows without this prior: if not, the prior's own mass bounds it."""
    rest = np.diff([station.log_mass - station.parts.priors[block.name] for station in tail])
    rest /= np.abs(np.diff(np.log([station.distance for station in tail])))
    return not rest[-1] < max(1e-4, rest[-2] / 3)


def _is_bounded_by_its_prior(walk: Walk, tail: list[Station]) -> bool:
    block = walk.space.target.block_of[walk.index]
    return (
        walk.pole is None
        and _is_far(walk, tail)
        and block in _against_their_priors(walk, tail)
        and not _outgrows_prior(block, tail)
    )


def _prior_has_had_its_say(walk: Walk, block: Block, tail: list[Station]) -> bool:
    """Whether a prior's fall never quickens more than the mass does, however far the path goes."""
    if walk.pole is not None:
        return True
    if block.transform is None:
        return (
            walk.stations[0].parts.priors[block.name] - tail[-1].parts.priors[block.name]
            > _OVERRULED
        )
    end, step = tail[-1].gaussian.mean, np.zeros(walk.space.target.size)
    step[block.coordinates] = escaping(walk)[block.coordinates]
    if not step.any():
        return False
    step /= np.abs(step).max()
    lengths = [-1, 0, 4, 16, 64, 256, 512]
    parts = [walk.space.target.parts(end + length * step) for length in lengths]
    seen = [
        (length, p.priors[block.name])
        for length, p in zip(lengths, parts, strict=True)
        if p.saturation < _PRECISE
    ]
    if len(seen) < 2:
        return False
    distances, log_priors = np.transpose(seen)
    rates = np.diff(log_priors) / np.diff(distances)
    pace = _pace(block, tail) if block is walk.space.target.block_of[walk.index] else 0
    return bool(
        (rates >= rates[0] - abs(rates[0]) * (1.01 * np.exp(pace * distances[1:]) - 1)).all()
    )


def _pace(block: Block, tail: list[Station]) -> float:
    """Return k if the log mass, less a prior, grows steadily like exp(k × distance), or else 0."""
    distances, log_masses = np.transpose(
        [(s.distance, s.log_mass - s.parts.priors[block.name]) for s in tail]
    )
    rates = np.diff(log_masses) / np.diff(distances)
    paces = 2 * np.diff(np.log(rates)) / (distances[2:] - distances[:-2])
    return float(paces.min()) if paces.min() > max(0.5, 0.95 * paces.max()) else 0.0
