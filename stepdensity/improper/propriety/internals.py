"""What the check needs of PyMC and PyTensor that has no public name. Each has a test."""

from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.mixture import _HurdleRV
from pymc.distributions.multivariate import _LKJCholeskyCovRV
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph.rewriting.basic import in2out
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

# The operations behind multivariate imputation, the hurdle distributions and LKJCholeskyCov.
UNNAMED_PROPER_OPS = (PartialObservedRV, _HurdleRV, _LKJCholeskyCovRV)

# Operations that only copy or select the elements of their first input.
REARRANGEMENTS = (ViewOp, DimShuffle, Subtensor, AdvancedSubtensor)

# Evaluates a graph as it is written, except that an invalid parameter gives −∞.
LITERAL = Mode(linker="py", optimizer="minimum_compile").register(
    (in2out(local_check_parameter_to_ninf_switch), 100)
)
