"""Put walks into the user's terms: their variables, on their scale."""

import numpy as np

from stepdensity.improper.propriety.report import Profile, ProprietyReport
from stepdensity.improper.propriety.walks.tails import Finding, escaping, slopes, witness
from stepdensity.improper.propriety.walks.walk import Walk
from stepdensity.models.arrays import Floats

_NAMED = 6


def profile(finding: Finding) -> Profile:
    """Return a walk's mass against distance."""
    walk = finding.walk
    distance = np.array([station.distance for station in walk.stations])
    step = walk.sign * (np.arange(walk.space.target.size) == walk.index).astype(float)
    return Profile(
        label=_arrows(_limits(walk, step)),
        distance=distance if walk.pole is None else 1 / distance,
        log_mass=np.array([station.log_shell for station in walk.stations]),
        mass=finding.mass,
    )


def improper_report(findings: list[Finding]) -> ProprietyReport:
    """Report the last finding as a witness to infinite mass."""
    walk = findings[-1].walk
    step = escaping(walk)
    step /= np.abs(step).max()
    direction = {
        block.name: step[block.coordinates]
        if block.coordinates.ndim
        else step[block.coordinates].item()
        for block in walk.space.target.blocks
        if step[block.coordinates].any()
    }
    limits = _limits(walk, step)
    slope = max(0.0, round(slopes(witness(walk))[-1], 2))
    reason = (
        f"The mass does not run out as {_arrows(limits)}. Its logarithm has slope {slope:.3g} "
        "against log distance, and finite mass needs a negative slope."
    )
    return ProprietyReport(
        "improper", reason, direction, limits, profiles=tuple(map(profile, findings))
    )


def _limits(walk: Walk, step: Floats) -> dict[str, float]:
    """Return where each element that moves is heading, the walked variable's first."""
    target = walk.space.target
    walked = target.block_of[walk.index]
    end = walk.stations[-1].gaussian.mean.copy() if walk.stations else target.start.copy()
    if walk.pole is not None:
        end[walk.index] = walk.pole
    limits: dict[str, float] = {}
    for block in sorted(target.blocks, key=lambda block: block is not walked):
        part = step[block.coordinates]
        if not part.any():
            continue
        if walk.pole is not None and block is walked:
            values = target.parts(end).values[block.name]
        elif block.transform is None:
            values = np.copysign(np.inf, part)
        else:
            far = end.copy()
            far[block.coordinates] += 1e4 * part / np.abs(part).max()
            values = target.parts(far).values[block.name]
        moved = part != 0
        if getattr(block.transform, "ndim_supp", 0) and walk.pole is None:
            values, moved = _elements_on_the_move(walk, block.name, values)
        labels = target.labels(block.name, values.shape)
        limits |= {labels[i]: float(values.flat[i]) for i in np.flatnonzero(moved)}
    return limits or {walked.name: np.nan}


def _elements_on_the_move(walk: Walk, name: str, edges: Floats) -> tuple[Floats, np.ndarray]:
    """Read the limits off the path, where a transform mixes the elements, as `ordered` does."""
    stations = witness(walk) if len(witness(walk)) > 2 else walk.stations[-4:]
    if len(stations) < 3:
        return edges, np.full(edges.shape, False)
    path = np.array([station.parts.values[name] for station in stations])
    moves = np.diff(path, axis=0)
    steady = (moves * moves[-1] > 0).all(axis=0) & (np.abs(moves[-1]) > 0.5 * np.abs(moves[0]))
    noticeable = 1e-3 * np.abs(path[-1] - path[0]).max() + 1e-2 * np.abs(path[-1])
    leaves = steady & (np.abs(moves[-1]) > noticeable)
    gaps = np.abs(path - edges)
    # An edge of the range is a round number, whereas a value that has settled is not.
    arrives = (gaps[-1] < 0.1 * gaps[0]) & (edges == edges.round(6))
    return np.where(arrives, edges, np.copysign(np.inf, moves[-1])), arrives | leaves


def _arrows(limits: dict[str, float]) -> str:
    words = {"inf": "+∞", "-inf": "−∞", "nan": "the edge of its range"}
    ends = {name: f"{limit:.6g}" for name, limit in limits.items()}
    arrows = [f"{name} → {words.get(end, end)}" for name, end in ends.items()]
    more = f" and {len(arrows) - _NAMED} more" if len(arrows) > _NAMED else ""
    return ", ".join(arrows[:_NAMED]) + more
