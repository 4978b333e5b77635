"""Every number that the automatic prior believes. `benchmarks/hyperpriors.py` refits the odds.

The other constants of this package lay out bins, or are numerical tolerances.
"""

# A submodel's prior probability is proportional to the exponential of the sum over its traits.
LOG_ODDS = {
    "very smooth": 1.1,
    "smooth": 0.8,
    "rough": 1.3,
    "uneven": -0.7,
    "in detail": -3.0,
    "a step at each bucket": 0.0,
    "normals": 0.0,
    "similar normals": 0.3,
    "another normal": -0.9,
    "jump": -2.0,
    "kink": -0.5,
    "flat": 1.0,
    "exponential": -2.1,
    "normal": 0.6,
    "hyperbolic": -0.4,
    "Gumbel": -3.0,
    "gamma": 2.1,
    "von Mises": 1.0,
    "plain axis": 0.0,
    "plain axis with powers": 0.4,
    "log axis": -0.6,
    "shifted log axis": 1.1,
    "slope's log axis": 0.2,
    "asinh axis": -3.0,
    "circle": 0.0,
    "axis of bins": 0.0,
    "tail": 0.0,
    "cliff": -1.3,
    "slope": -2.9,
    "bound": 0.0,
    "supposed bound": -3.5,
    "open tail": 0.0,
    "plateau": -2.0,
}

# The log odds of the discrepancy's size τ, at values between which they are interpolated.
DISCREPANCY_SIZES = 1e-5, 1e-3, 0.01, 0.03, 0.1, 0.3
DISCREPANCY_LOG_ODDS = 2.2, 2.1, -2.1, -1.8, -1.0, 0.2
DISCREPANCY_DECAY = 0.5  # the j-th wave's sd is τ / j^decay

TREND_SD = 0.7  # of the log density's change along each standardised trend
POWER_SD = 2.0  # of the power of the distance from a bound
ROUGHNESS_SD = 1.5  # of the log variance of a spline's noise, for each order of the derivative
MIXTURE_ROUGHNESS = (-5.0, 2.0)  # its mean and sd, where the spline only mends a mixture
UNEVEN_SD, UNEVEN_LENGTH = 2.3, 0.12  # of its wandering; the length is a share of the knots
KNOT_GAP_SD = 0.5  # of its dependence on the gaps between knots
SPLINE_SD = 3.0  # however rough, a spline's sd along any one shape is less
JUMP_SD = 1.2  # of the log density
KINK_SD = 2.0  # of its slope, on a standardised axis
MOST_BREAKS = 6
BUCKET_SD = 4.0  # of a bucket's own level

# The means and sds of a normal component's log weight, mean and log sd, on a standardised axis.
COMPONENTS = {
    "normals": ((0.0, 0.0, -1.0), (1.0, 1.2, 1.2)),
    "similar normals": ((0.0, 0.0, -0.6), (0.8, 1.0, 0.4)),
}
BACKGROUND_WEIGHT, BACKGROUND_SD = 1e-3, 2.0  # of the broad component that fills gaps

TAIL_SD = 1.0  # of the change in the log density across the outermost values
LIGHTEST_INDEX = 20.0  # of a tail
TAIL_VALUES = 10  # with this few, a tail's index is as much the usual one as the values'
TAIL_SPAN = 1.0  # outermost values that span this log distance count as much toward its index
OUTERMOST_MASS = 1e-3  # the prior is conditioned on tails that leave less in the last bin
OVERHANG_INDEX = 6.5  # of the little that lies beyond a cliff, a slope or a supposed bound
# The sd of the log of the mass beyond each kind of end; for an open tail, of its scale.
OVERHANG_SD = {"cliff": 1.6, "slope": 0.7, "supposed bound": 1.0, "open tail": 0.8, "plateau": 2.0}
SLOPE_POWER, SLOPE_POWER_SD = 1.25, 0.55  # of the distance left
EXCEPTIONS = 1e-4  # values expected beyond a supposed bound, in a sample of the same size
GAP_COUNT, GAP_SD = 0.1, 1.5  # values expected between far groups, and the sd of its log
OPEN_TAIL_INDEX = 3.0  # where open cells hide an end
PLATEAU_MASS = 0.2  # of the survivors that lie far off
WIDE_LOG_ODDS = 8.0  # of each width of normal round two values; round n, it is over √(n − 1)
