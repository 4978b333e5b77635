"""Every entry of the reference file, which comes from quadrature of the definitions."""

import json
from pathlib import Path

import numpy as np
import pytest
from ratio_families import ratio_family
from scipy.integrate import quad

from stepdensity.improper import (
    Bernoulli,
    Box,
    Gaussian,
    Ratios,
    Shell,
    Successes,
    pair_constant,
    ratio_density,
)

REFERENCE = Path(__file__).parents[1] / "reference" / "improper_mixtures.json"
ENTRIES = json.loads(REFERENCE.read_text())["entries"]


def with_last_value_integrated_out(y, n, p):
    return quad(lambda t: Gaussian(n + 1, p).intensity([*y, t]), -np.inf, np.inf, epsabs=0)[0]


def sequence(n, ones):
    return [1] * ones + [0] * (n - ones)


COMPUTE = {
    "gaussian": {
        "density": lambda y, n, p: Gaussian(n, p).intensity(y),
        "box": lambda box, n, p: Gaussian(n, p).mu0(Box(box)),
        "shell": lambda n, p, mean, r: Gaussian(n, p).mu0(Shell(mean=mean, r=r)),
        "version2_constant": pair_constant,
        "consistency": with_last_value_integrated_out,
        "predictive": lambda y, n, p, y_next: Gaussian(n, p).predictive(y).pdf(y_next),
        "predictive2": lambda y, n, p, y_next: Gaussian(n, p).predictive(y, k=2).pdf(y_next),
        "posterior_theta": lambda y, n, p, at: Gaussian(n, p).posterior(y).theta.pdf(at),
        "posterior_sigma": lambda y, n, p, at: Gaussian(n, p).posterior(y).sigma.pdf(at),
    },
    "bernoulli": {
        "point": lambda n, n1, a, b: Bernoulli(n, a=a, b=b).intensity(sequence(n, n1)),
        "count_set": lambda n, n1, a, b: Bernoulli(n, a=a, b=b).mu0(Successes(n1)),
        "consistency": lambda n, n1, a, b: sum(
            Bernoulli(n + 1, a=a, b=b).intensity([*sequence(n, n1), last]) for last in (0, 1)
        ),
    },
    "exp_ratio": {
        "density": lambda pi, q, x, y: ratio_family(q, pi).intensity([x, y]),
        "box": lambda pi, q, x, y: ratio_family(q, pi).mu0(Box([x, y])),
        "wedge": lambda pi, q, x, z: ratio_family(q, pi).mu0(Ratios(z, x=x)),
        "ratio_set": lambda pi, q, z: ratio_family(q, pi).mu0(Ratios(z)),
        "posterior_theta": lambda pi, q, x, y, at: (
            ratio_family(q, pi).posterior([x, y]).theta.pdf(at)
        ),
        "ratio_density": lambda theta, phi, z: ratio_density(z, theta),
    },
}


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["id"])
def test_reference_value(entry):
    value = COMPUTE[entry["family"]][entry["kind"]](**entry["params"])
    assert value == pytest.approx(entry["value"] if entry["finite"] else np.inf, rel=1e-9, abs=0)
