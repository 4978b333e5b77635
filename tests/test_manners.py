"""A fit leaves the state of other libraries, and of the process, as it found it."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import stepdensity as sd
from stepdensity.models import SimpleRandomDensity
from stepdensity.threads import one_blas_thread

X = np.random.default_rng(0).gumbel(size=200)
PRIOR = SimpleRandomDensity([0, 0.5, 1], cov=np.eye(2))


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_an_open_model_is_left_alone():
    with pm.Model("theirs") as model:
        pm.Normal("whitened")
        ours = sd.fit(X, seed=1).model, PRIOR.to_pymc([1, 2]), PRIOR.to_pymc(form="potential")
    assert list(model.named_vars) == ["theirs::whitened"]
    assert not model.coords
    assert all("heights" in own.named_vars for own in ours)


@pytest.fixture
def two_threads():
    """Set BLAS to two threads as the environment would, leaving any thread free to limit it."""
    limit = threadpool_limits(2, user_api="blas")
    with threadpool_limits():
        pass
    yield
    with limit:
        pass


def test_overlapping_limits_end_with_the_last(two_threads):
    first, second = one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {2}


def test_fits_in_several_threads_equal_those_in_one_and_change_no_setting(two_threads):
    def median(seed):
        return sd.fit(X, seed=seed, method=("nuts", "laplace")[seed % 2]).quantile(0.5)

    alone, filters = list(map(median, range(4))), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(median, range(4))), alone, rtol=1e-9)
    assert (blas_threads(), warnings.filters) == ({2}, filters)


@pytest.mark.skipif(not os.path.isdir("/proc"), reason="needs a folder that nobody can write")
def test_a_compile_cache_that_cannot_be_written_is_named():
    script = "import stepdensity as sd; sd.fit([0.1, 0.5, 1.7, 2.3, 3.2])"
    flags = {"PYTENSOR_FLAGS": "base_compiledir=/proc/cache"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | flags, capture_output=True
    )
    assert b"base_compiledir=/a/writable/folder" in done.stderr.splitlines()[-1]
