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
        block.name: step[block.coordinates].reshape(block.shape)
        if block.shape
        else step[block.coordinates].item()
        for block in walk.space.target.blocks
        if step[block.coordinates].any()
    }
    limits = _limits(walk, step)
    slope = max(slopes(witness(walk))[-1], 0.0)
    reason = (
        f"The mass does not run out as {_arrows(limits)}. Its logarithm has slope {slope:.2f} "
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
            values = target.parts(end).values[block.name].ravel()
        elif block.transform is None:
            values = np.copysign(np.inf, part)
        else:
            far = end.copy()
            far[block.coordinates] += 1e4 * part / np.abs(part).max()
            values = target.parts(far).values[block.name].ravel()
        labels, moved = target.labels[block.coordinates], part != 0
        if len(values) != len(part):  # a simplex, say, whose elements all move together
            labels, moved = (
                [f"{block.name}[{i}]" for i in range(len(values))],
                np.full(len(values), True),
            )
        limits |= {labels[i]: float(values[i]) for i in np.flatnonzero(moved)}
    return limits


def _arrows(limits: dict[str, float]) -> str:
    words = {"inf": "+∞", "-inf": "−∞", "nan": "the edge of its range"}
    ends = {name: f"{limit:.6g}" for name, limit in limits.items()}
    arrows = [f"{name} → {words.get(end, end)}" for name, end in ends.items()]
    more = f" and {len(arrows) - _NAMED} more" if len(arrows) > _NAMED else ""
    return ", ".join(arrows[:_NAMED]) + more
