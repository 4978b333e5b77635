"""Codes for a missing value: found and pointed out, and left out only on request."""

import numpy as np
import pytest

import stepdensity as sd
from stepdensity.data import interpret, tally

RNG = np.random.default_rng(0)
RAIN = np.where(RNG.random(3000) < 0.6, 0, RNG.gamma(0.7, 9, 3000)).round(1)
AGES = RNG.integers(18, 90, 800)


@pytest.mark.parametrize(
    ("x", "codes"),
    [
        (RAIN, {-999: 10}),
        (RAIN, {-9999: 1, -999: 400, 9999: 2}),
        (RAIN, {-32768: 3}),
        (AGES, {997: 4, 998: 1, 999: 7}),
        (RNG.normal(10, 8, 2000).round(1), {-99.9: 6}),
        (RNG.lognormal(10, 1, 2000), {-1: 3}),
        (RNG.integers(1, 6, 300), {99: 5}),
    ],
)
def test_codes_are_atoms_and_the_rest_is_read_as_without_them(x, codes):
    clean = interpret(tally(x))
    coded = interpret(tally(np.append(x, np.repeat(list(codes), list(codes.values())))))
    assert (
        dict(zip(*coded.atoms[:2], strict=True)) == dict(zip(*clean.atoms[:2], strict=True)) | codes
    )
    assert f"--missing {' '.join(map(str, codes))}," in " ".join(coded.notes)
    for key in "support", "step", "counts":
        np.testing.assert_equal(*(getattr(r.observations, key, None) for r in (clean, coded)))


@pytest.mark.parametrize("n", [12, 100, 5000])
def test_ordinary_extremes_are_no_codes(n):
    rng = np.random.default_rng(n)
    for _ in range(20):
        columns = [
            rng.normal(3, 1.5, n).round(),
            rng.poisson(0.5, n),
            rng.binomial(100, 0.9, n),
            rng.standard_cauchy(n).round(2),
            np.append(rng.normal(1000, 10, n), np.zeros(n)),
        ]
        assert not any("code" in note for x in columns for note in interpret(tally(x)).notes)


@pytest.mark.parametrize("options", [{}, {"period": 24}, {"bounds": (0, 100)}])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_named_codes_are_missing(options, dtype):
    x = np.array([1, -999.9, 2, 1e20, np.nan, 3], dtype)
    for weights in None, np.ones(6):
        counted = tally(x, missing=[-999.9, 1e20], weights=weights, **options)
        assert (counted.histogram.values.tolist(), counted.missing) == ([1, 2, 3], 3)


def test_only_the_code_itself_is_left_out():
    assert tally([99_999_999, 100_000_000], missing=99_999_999).n == 1
    with pytest.raises((TypeError, ValueError), match="missing"):
        tally([1, 2], missing="n/a")


def test_a_saved_fit_remembers_its_codes(tmp_path):
    sd.fit([1, 2, -9] * 10, missing=-9).save(tmp_path / "fit.nc")
    later = sd.load(tmp_path / "fit.nc").update([-9, 2])
    assert (later.n, later.pmf(2)) == (21, pytest.approx(11 / 21, abs=0.03))
