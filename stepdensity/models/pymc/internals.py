"""The names of PyMC and PyTensor that our distributions need, and that have no public twin."""

from pymc.distributions.distribution import _support_point as support_point
from pymc.distributions.transforms import _default_transform as default_transform
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.abstract import _logprob as logprob
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify as numba_sampler

__all__ = ["MeasurableOp", "default_transform", "logprob", "numba_sampler", "support_point"]
