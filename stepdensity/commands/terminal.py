"""Standard output and error. A reader that leaves early, as `head` does, stops no other work."""

import json
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from stepdensity.progress import printable


def say(text: str, stream: TextIO | None = None) -> bool:
    """Write a line of results. Return False on finding that the reader has left."""
    stream = stream or sys.stdout
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        return False
    return True


def say_json(values: dict[str, object]) -> None:
    """Write the results as one JSON object."""
    say(json.dumps(values, indent=2, allow_nan=False))


def tell(message: str) -> None:
    """Write one line to standard error."""
    say(printable(message), sys.stderr)


def note(notes: Iterable[str]) -> None:
    """Write each distinct note to standard error."""
    for text in dict.fromkeys(notes):
        tell(f"Note: {text}")
