"""Choose the walks to make, and turn their findings into a verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from stepdensity.improper.propriety import escape, structure
from stepdensity.improper.propriety.evidence import TOO_MANY, UntrustedError, estimate_log_mu0
from stepdensity.improper.propriety.report import ProprietyReport
from stepdensity.improper.propriety.target import MAX_DENSE, SMALL, Target
from stepdensity.improper.propriety.walks.anchor import (
    Anchor,
    find_start,
    free_anchor,
    held_anchor,
    looseness,
    restrained_anchor,
)
from stepdensity.improper.propriety.walks.poles import find_collapses, find_poles
from stepdensity.improper.propriety.walks.tails import Finding, read
from stepdensity.improper.propriety.walks.walk import Walk, walk
from stepdensity.models.arrays import Floats

_SAMPLED_ELEMENTS = 3
_WITHHELD = "log μ₀ is withheld"
_PROOF = "Every prior is proper and the likelihood is bounded, so μ₀ is finite."


def search(target: Target, *, estimate: bool, rng: np.random.Generator) -> ProprietyReport:
    """Look for infinite mass; failing that, for a reason to doubt that it is finite."""
    if target.is_proper_by_construction and target.size > MAX_DENSE:
        return ProprietyReport("no divergence found", f"{_PROOF} {_WITHHELD}: {TOO_MANY}.")
    if target.dense > MAX_DENSE:
        return _unexplored(f"over {MAX_DENSE} parameters outside long vectors are too many")
    start = find_start(target, rng)
    if start is None:
        return _unexplored("no point has a finite log density; see model.debug(), or set initvals")
    anchor = free_anchor(target, start, rng)
    findings: list[Finding] = []
    for finding in _findings(anchor, start):
        findings.append(finding)
        if finding.mass == "infinite" and not target.is_proper_by_construction:
            return escape.improper_report(findings)
    profiles = tuple(map(escape.profile, findings))
    if target.is_proper_by_construction:
        reason = _PROOF
        profiles = tuple(replace(profile, mass="finite") for profile in profiles)
    elif doubt := _doubt(anchor, findings):
        return ProprietyReport("inconclusive", doubt, profiles=profiles)
    else:
        reason = f"The mass runs out along all {len(findings)} walks."
    report = ProprietyReport("no divergence found", reason, profiles=profiles)
    return _with_estimate(report, anchor, findings, rng) if estimate else report


def _unexplored(why: str) -> ProprietyReport:
    return ProprietyReport("inconclusive", f"Nothing was explored: {why}.")


def _findings(anchor: Anchor, start: Floats) -> Iterator[Finding]:
    """Walk freely if that is possible, then under restraint if doubts remain, then to poles."""
    target, doubts = anchor.space.target, []
    patience = 4 * SMALL if target.size <= SMALL else 6  # troublesome walks are the dear ones
    for route in _routes(anchor) if anchor.fit.converged else []:
        yield (finding := read(walk(anchor, *route)))
        if finding.mass == "unknown":
            doubts.append(route)
            if len(doubts) == (3 if target.is_proper_by_construction else patience):
                break
    if target.is_proper_by_construction:
        return
    restrained = anchor
    if doubts or not anchor.fit.converged:
        restrained = restrained_anchor(anchor, start)
        routes = doubts or _routes(restrained, runaway=anchor)[:patience]
        yield from _witnesses(walk(restrained, *route) for route in routes)
        if not doubts:
            freed = replace(restrained, space=anchor.space)
            yield from (read(walk(freed, *route)) for route in routes[: patience // 2])
        held = held_anchor(anchor, start)
        yield from _witnesses(walk(held, i, sign) for i, sign in routes if target.is_transformed[i])
    collapses = find_collapses(restrained)[: patience // 6]
    yield from _witnesses(walk(held_anchor(anchor, point), i, -1) for i, point in collapses)
    for index, pole in (
        find_poles(restrained)[:patience] if structure.is_formula(target.model) else []
    ):
        yield from (read(walk(restrained, index, sign, pole=pole)) for sign in (1, -1))


def _witnesses(walks: Iterable[Walk]) -> Iterator[Finding]:
    """Keep the findings of infinite mass; under restraint, a walk that decays proves nothing."""
    return (finding for finding in map(read, walks) if finding.mass == "infinite")


def _routes(anchor: Anchor, runaway: Anchor | None = None) -> list[tuple[int, int]]:
    """List the coordinates to walk and the directions, the most suspect first."""
    target, gaussian = anchor.space.target, anchor.fit.gaussian
    widths = gaussian.widths
    drift = np.zeros(target.size)
    suspicion = target.is_transformed + 2.0 * np.array(
        [not b.has_proper_prior for b in target.block_of]
    )
    slack = np.log(widths * looseness(anchor))
    if runaway is not None:
        drift = runaway.fit.gaussian.mean - gaussian.mean
        spread = np.abs(drift) + runaway.fit.gaussian.widths
        slack = np.where(target.is_transformed, spread, np.log(spread / widths))
        suspicion += slack
    indices: list[int] = []
    has_no_poles = structure.has_bounded_likelihood(target.model)
    for block in target.blocks:
        elements = block.coordinates[~target.is_discrete[block.coordinates]]
        # Such an element escapes only with a parent, a flat prior or a Potential to drive it.
        is_tame = block.has_proper_prior and (block.transform is None or has_no_poles)
        if (is_tame and target.size > SMALL) or (elements >= target.dense).any():
            elements = elements[np.argsort(-slack[elements])[:_SAMPLED_ELEMENTS]]
        indices += elements.tolist()
    indices.sort(key=lambda index: -suspicion[index])
    return [(i, sign) for i in indices for sign in ((1, -1) if drift[i] > 0 else (-1, 1))]


def _doubt(anchor: Anchor, findings: list[Finding]) -> str:
    for finding in findings:
        if finding.mass == "unknown":
            return f"As {escape.profile(finding).label}, {finding.doubt}."
    target = anchor.space.target
    unbounded = target.is_discrete & np.isinf(target.highest - target.lowest)
    for block in {target.block_of[index] for index in np.flatnonzero(unbounded)}:
        # It is held still, so a fall that comes from its own prior proves nothing.
        for finding in findings:
            rest = [s.log_shell - s.parts.priors[block.name] for s in finding.walk.stations]
            if not (block.has_proper_prior and rest and rest[-1] < max(rest) - 2):
                return f"The sum over the unbounded {block.name} may diverge; marginalise it."
    if not anchor.fit.converged:
        return (
            "No Gaussian fit to the posterior converged, as happens with a pole or infinite mass."
        )
    return ""


def _with_estimate(
    report: ProprietyReport, anchor: Anchor, findings: list[Finding], rng: np.random.Generator
) -> ProprietyReport:
    try:
        if not anchor.fit.converged:
            raise UntrustedError("no Gaussian fit to the posterior converged")
        if anchor.space.target.size > MAX_DENSE:
            raise UntrustedError(TOO_MANY)
        if anchor.space.target.is_discrete.any():
            raise UntrustedError("NUTS cannot move the discrete variables")
        anchors = sorted([anchor, *_restarts(anchor, rng)], key=lambda a: -a.fit.log_mass)
        estimate = estimate_log_mu0(anchors, [finding.walk for finding in findings], rng)
    except UntrustedError as why:
        return replace(report, reason=f"{report.reason} {_WITHHELD}: {why}.")
    summary = f"log μ₀ = {estimate.value:.3f} ± {estimate.se:.3f}."
    return replace(report, reason=f"{report.reason} {summary}", estimate=estimate)


def _restarts(anchor: Anchor, rng: np.random.Generator) -> Iterator[Anchor]:
    """Refit from scattered starts, and from the anchor's mirror image, to find other modes."""
    target, gaussian = anchor.space.target, anchor.fit.gaussian
    offset = gaussian.mean - target.start
    spread = np.abs(offset) + 3 * gaussian.widths
    spread = np.where(target.is_transformed, np.minimum(spread, 1), spread)
    starts = list(
        target.start
        + spread * rng.standard_normal((12 if target.size <= SMALL else 3, target.size))
    )
    starts.append(np.where(target.is_transformed, gaussian.mean, target.start - offset))
    swapped = gaussian.mean.copy()
    for block in target.blocks:
        swapped[block.coordinates] = np.flip(gaussian.mean[block.coordinates])
    for start in [*starts, swapped]:
        fit = anchor.space.fit(
            replace(gaussian, mean=start),
            tolerance=lambda log_mass: 0.02 * (anchor.fit.log_mass + 1 - log_mass),
        )
        if fit.converged:
            yield replace(anchor, fit=fit)
