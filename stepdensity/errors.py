"""The errors that are not faults of the program."""


class DataError(ValueError):
    """The data, or what was said about them, cannot be used. The message gives the remedy."""


class SamplingError(ValueError):
    """The posterior could not be sampled reliably."""


class RowError(DataError):
    """One row cannot be used. `row` counts from 0, and `cause` follows it in a sentence."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause

    def __str__(self) -> str:
        return f"row {self.row:,} (counting from 0) {self.cause}"
