"""Standard output and error. A reader that leaves early, as `head` does, stops no other work."""

import json
import sys
from collections.abc import Iterable
from typing import TextIO

from stepdensity.progress import printable


def say(text: str, stream: TextIO | None = None) -> bool:
    """Write a line of results. Return False if the reader has left."""
    stream = stream or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:  # a character that the locale lacks is no error
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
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
