"""The `stepdensity` command: its arguments and its errors. The work is in `commands`."""

import argparse
import codecs
import math
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from stepdensity import __version__
from stepdensity.commands import verbs
from stepdensity.commands.process import collect_garbage_rarely, discard_unread_output
from stepdensity.commands.terminal import tell
from stepdensity.errors import DataError, SamplingError

_EXAMPLES = """examples:
  stepdensity fit faithful.csv --column eruptions --plot eruptions.png
  stepdensity fit latency.parquet --column ms --by region --by day --summary groups.csv
  stepdensity fit latency.csv --quantile 0.999 --above 500 --table curves.csv
  stepdensity fit visits.csv --column hour --period 24 --save hours.nc
  stepdensity fit growth.xlsx --column height --given age --by sex --plot chart.png
  stepdensity show hours.nc --dashboard hours.html
  stepdensity update hours.nc more.csv --save hours.nc
  stepdensity compare before.csv after.csv --column ms --quantile 0.999
"""
_FLAG = "NAME[=X]"
_KEYS: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME"}

type Add = Callable[..., object]  # the `add_argument` of a group of options


def script() -> int:
    """Run the command in a process of its own, whose settings it may change."""
    collect_garbage_rarely()
    try:
        return main()
    finally:
        discard_unread_output()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. The process's settings are left alone."""
    words = sys.argv[1:] if argv is None else argv
    # argparse would take -inf and -1e3 for options; float() ignores the space.
    args = _parser().parse_args(
        [re.sub(r"(?i)^(-inf\w*|-[\d.]+e[-+]?\d+)$", r" \1", w) for w in words]
    )
    try:
        getattr(verbs, args.command)(args)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        tell(f"stepdensity: error: {cause}")
        return 1
    except (DataError, SamplingError) as error:
        tell(f"stepdensity: error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stepdensity",
        description="Estimate the distribution of a column of numbers, with credible intervals.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"stepdensity {__version__}")
    parser.set_defaults(by=[], table=None, summary=None, dashboard=None, save=None)
    add_verb = parser.add_subparsers(dest="command", required=True).add_parser
    data = "text, Parquet, JSON or a workbook; - for standard input"

    fit = add_verb("fit", help="fit a column of a file, and print a summary")
    fit.add_argument("file", metavar="FILE", help=data)
    add = _add_columns(fit)
    add("--by", **_KEYS, help="fit each group of rows; repeat for several keys")
    add("--given", **_KEYS, help="give centiles that change with this column; may be repeated")
    _add_description(fit)
    _add_dialect(fit)
    add = _add_sampling(fit)
    add("--jobs", type=_whole, default=0, metavar="N", help="cores for --by; default: automatic")
    _add_files(_add_answers(fit))

    show = add_verb("show", help="print the summary of a saved fit")
    show.add_argument("file", metavar="NC", help="a file written by --save")
    _add_files(_add_answers(show), save=False)

    update = add_verb("update", help="add the rows of a file to a saved fit")
    update.add_argument("fit", metavar="NC", help="a file written by --save")
    update.add_argument("file", metavar="FILE", help=data)
    _add_columns(update)
    _add_dialect(update)
    _add_sampling(update, method=False)
    _add_files(_add_answers(update))

    compare = add_verb("compare", help="say how two files, saved fits or groups differ")
    compare.add_argument(
        "files", nargs="+", metavar="FILE", help="two files or saved fits, or one file with --by"
    )
    add = _add_columns(compare)
    add("--by", **_KEYS, help="the column that tells the groups apart")
    add("--groups", nargs=2, metavar=("A", "B"), help="compare A minus B, of the --by labels")
    _add_description(compare)
    _add_dialect(compare)
    _add_sampling(compare)
    _add_answers(compare)
    return parser


def _add_columns(parser: argparse.ArgumentParser) -> Add:
    group = parser.add_argument_group("columns, by name or position")
    add = group.add_argument
    add("--column", metavar="NAME", help="the values; needed if several columns are numeric")
    add("--frequencies", metavar="NAME", help="how many times each value was seen")
    add("--weights", metavar="NAME", help="survey or importance weights, at any scale")
    either = group.add_mutually_exclusive_group().add_argument
    either("--right-censored", metavar=_FLAG, help="true, 1 or X where the value is only a minimum")
    either("--event", metavar=_FLAG, help="the opposite: true, 1 or X where the value is exact")
    add("--left-censored", metavar=_FLAG, help="true, 1 or X where the value is only a maximum")
    add("--entry", metavar="NAME", help="the value below which the row would not have been seen")
    add("--error", metavar="NAME", help="each value's standard error; the true values are fitted")
    return add


def _add_description(parser: argparse.ArgumentParser) -> None:
    title = "the data; bounds, rounding and atoms are found if not given"
    add = parser.add_argument_group(title).add_argument
    add("--bounds", nargs=2, type=_bound, metavar=("LO", "HI"), help="-inf, inf or none if open")
    add("--period", type=float, metavar="P", help="for values on a circle, such as 24 for hours")
    add("--resolution", type=float, metavar="STEP", help="the rounding step; 0 for exact values")
    add("--atoms", nargs="*", type=_number, metavar="X", help="point masses; give no X for none")
    add("--dependent", action="store_true", help="the rows are a time series or a chain, in order")


def _add_dialect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the file").add_argument
    add("--missing", **_several(str, "X"), help="codes or text to leave out, such as -999 or '?'")
    add("--delimiter", type=_delimiter, metavar="C", help="one character, or 'tab'")
    add("--decimal", choices=[".", ","], metavar="C", help="the decimal mark: '.' or ','")
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--header-rows", type=_whole, metavar="N", help="0 for no header; 2 if units follow it")
    add("--sheet", metavar="NAME", help="of a workbook; default: the first")


def _add_sampling(parser: argparse.ArgumentParser, *, method: bool = True) -> Add:
    add = parser.add_argument_group("sampling").add_argument
    if method:
        methods = ["nuts", "laplace", "metropolis"]
        add("--method", choices=methods, default="nuts", help="default: nuts; laplace is quicker")
    add("--seed", type=_whole, default=0, metavar="N", help="default: 0")
    return add


def _add_answers(parser: argparse.ArgumentParser) -> Add:
    add = parser.add_argument_group("output").add_argument
    add("--prob", type=_probability, default=0.95, metavar="P", help="of intervals; default: 0.95")
    add("--quantile", **_several(_probability, "Q"), help="add quantiles, such as 0.999")
    add("--above", **_several(_number, "X"), help="add the probability of a value above X")
    add("--below", **_several(_number, "X"), help="add the probability of a value up to X")
    add("--json", action="store_true", help="print one JSON object in place of the table")
    add("--plot", metavar="PNG", help="draw the density and its band, as PNG, SVG or PDF")
    return add


def _add_files(add: Add, *, save: bool = True) -> None:
    add("--table", metavar="CSV", help="write the density, the cdf and their bands")
    add("--summary", metavar="CSV", help="write the answers, a row to a group; - to print them")
    add("--dashboard", metavar="HTML", help="write a page of diagnostics")
    if save:
        add("--save", metavar="NC", help="save the fit, as netCDF")


def _several(kind: Callable[[str], object], metavar: str) -> dict[str, Any]:
    return {"action": "extend", "nargs": "+", "default": [], "type": kind, "metavar": metavar}


def _number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number, such as -2.5")


def _bound(text: str) -> float | None:
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, inf or none") from None


def _delimiter(text: str) -> str:
    character = "\t" if text in ("tab", r"\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character or 'tab'")
    return character


def _encoding(text: str) -> str:
    try:
        "".encode(text)
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is unknown; try utf-16 or cp1252") from None


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1, such as 0.9")
