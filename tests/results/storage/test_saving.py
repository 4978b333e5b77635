import pickle
from pathlib import Path

import arviz as az
import numpy as np
import pytest
import xarray as xr

import stepdensity as sd
from stepdensity.inference import RandomPartition, RandomScale
from stepdensity.models import Candidate, SimpleRandomDensity

PRIOR = SimpleRandomDensity(np.linspace(0, 1, 5), cov=np.eye(4))
QUICK = {"method": "laplace", "seed": 1}


def uniform(size, seed=0):
    return np.random.default_rng(seed).random(size)


@pytest.fixture(scope="module")
def fit():
    return sd.fit(np.r_[np.zeros(200), 1 + np.random.default_rng(0).gamma(5, size=300)], **QUICK)


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def assert_same_answers(first, second):
    x = np.linspace(-1, 20, 50)
    assert first.to_dict() == second.to_dict()
    assert np.array_equal(first.pdf(x), second.pdf(x))
    assert np.array_equal(first.band(x, kind="simultaneous"), second.band(x, kind="simultaneous"))


def test_a_loaded_fit_answers_and_updates_exactly_as_the_original(fit, saved):
    loaded = sd.load(saved)
    assert_same_answers(loaded, fit)
    assert_same_answers(loaded.update([3.5, 4.25], seed=2), fit.update([3.5, 4.25], seed=2))
    assert "heights" in loaded.model.named_vars
    loaded.save(saved)
    assert_same_answers(sd.load(saved), fit)


@pytest.mark.parametrize(
    "make",
    [
        lambda: sd.fit([1] * 100 + [2] * 60 + [5] * 40, atoms=[1, 2, 5], seed=1),
        lambda: sd.fit([1] * 100 + [2] * 60 + [5] * 40, **QUICK),
        lambda: sd.fit([1] * 100 + [2] * 60 + [5] * 40, **QUICK).unrounded,
        lambda: sd.fit(uniform(300).repeat(3), dependent=True, **QUICK),
        lambda: sd.fit(24 * uniform(300), period=24, **QUICK),
        lambda: sd.fit(uniform(300), weights=uniform(300, seed=1), **QUICK),
        lambda: sd.fit_counts([400, 300, 200, 50], [0, 1, 2, 4, np.inf], **QUICK),
        lambda: sd.fit(uniform(300), prior=SimpleRandomDensity([0, 1], cov=[[1]]), **QUICK),
        lambda: sd.fit(uniform(300), prior=PRIOR, seed=1),
    ],
    ids=[
        "atoms",
        "levels",
        "unrounded",
        "dependent",
        "period",
        "weights",
        "open bucket",
        "one bin",
        "nuts",
    ],
)
def test_every_kind_of_fit_survives(make, tmp_path):
    fit = make()
    fit.save(tmp_path / "fit.nc")
    assert_same_answers(sd.load(tmp_path / "fit.nc"), fit)


def test_a_fit_pickles_for_other_processes(fit):
    assert_same_answers(pickle.loads(pickle.dumps(fit)), fit)


def test_arviz_opens_the_file_and_loo_works_after_loading(fit, saved):
    tree = az.from_netcdf(saved)
    assert tree["posterior"]["heights"].equals(fit.idata["posterior"]["heights"])
    assert "log_likelihood" not in tree.children
    assert az.loo(sd.load(saved).idata).elpd == az.loo(fit.idata).elpd


def test_an_update_is_the_fit_of_all_the_data():
    old, new = np.random.default_rng(0).normal([[0], [50]], size=(2, 300))
    first = sd.fit(old, **QUICK)
    updated = first.update(new, seed=1)
    assert (first.n, updated.n) == (300, 600)
    assert updated.counts.sum() == pytest.approx(600)
    assert updated.probability(25).value == pytest.approx(0.5, abs=0.01)
    together = sd.fit(np.r_[old, new], **QUICK)
    assert updated.quantile(0.75) == pytest.approx(together.quantile(0.75), abs=0.03)


def test_an_explicit_prior_is_kept_and_never_drops_a_value(tmp_path):
    old, new = uniform(200), uniform(100, seed=1) ** 2
    sd.fit(old, prior=PRIOR, **QUICK).save(tmp_path / "fit.nc")
    loaded = sd.load(tmp_path / "fit.nc")
    updated = loaded.update(new, seed=1)
    assert np.array_equal(updated.counts, np.histogram(np.r_[old, new], PRIOR.edges)[0])
    together = sd.fit(np.r_[old, new], prior=PRIOR, **QUICK)
    assert updated.quantile(0.3) == pytest.approx(together.quantile(0.3))
    with pytest.raises(ValueError, match="outside"):
        loaded.update([0.5, 7.0])


@pytest.mark.parametrize(
    "prior", [RandomPartition(k=[2, 4], bounds=(0, np.inf)), RandomScale(PRIOR.edges, rho=0.5)]
)
def test_a_hierarchy_is_kept(prior, tmp_path):
    fit = sd.fit(uniform(200), prior=prior, **QUICK)
    fit.save(tmp_path / "fit.nc")
    updated = sd.load(tmp_path / "fit.nc").update([0.5], seed=1)
    assert updated.quantile(0.3) == pytest.approx(fit.update([0.5], seed=1).quantile(0.3))


def test_a_prior_of_the_users_own_class_is_not_replaced_by_another(tmp_path):
    class Own:
        def candidates(self, observations):
            return [Candidate(PRIOR)]

    fit = sd.fit(uniform(200), prior=Own(), **QUICK)
    fit.save(tmp_path / "fit.nc")
    assert_same_answers(sd.load(tmp_path / "fit.nc"), fit)
    with pytest.raises(ValueError, match="cannot be updated"):
        sd.load(tmp_path / "fit.nc").update([0.5])


def test_an_interrupted_write_leaves_the_old_file_whole(fit, saved, monkeypatch):
    before, write = saved.read_bytes(), Path.write_bytes

    def interrupted(path, contents):
        write(path, contents[:1000])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_keeps_a_files_permissions_and_links(fit, saved):
    saved.chmod(0o600)
    link = saved.with_name("link.nc")
    link.symlink_to(saved)
    fit.save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"x\n1\n2\n",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-10],
        lambda data: data[: len(data) // 2] + b"12345678" + data[len(data) // 2 + 8 :],
    ],
    ids=["empty", "text", "half", "nearly whole", "altered"],
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match="not a saved fit, or is truncated or damaged"):
        sd.load(saved)


def test_foreign_newer_and_missing_files_are_told_apart(fit, saved):
    with xr.open_datatree(saved) as tree:
        tree.attrs["stepdensity_format"] = 99
        tree.to_netcdf(newer := saved.with_name("newer.nc"))
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        sd.load(newer)
    xr.Dataset({"x": ("i", [1, 2])}).to_netcdf(saved, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a saved stepdensity fit"):
        sd.load(saved)
    with pytest.raises(FileNotFoundError):
        sd.load(saved.with_name("missing.nc"))
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(saved.parent / "missing" / "fit.nc")
