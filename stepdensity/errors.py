"""The errors that are not faults of the program."""


class DataError(ValueError):
    """The data, or what was said about them, cannot be used. The message gives the remedy."""


class SamplingError(ValueError):
    """The posterior could not be sampled reliably."""
