"""Files as people save them: the same numbers, or a message that names the cause."""

import bz2
import csv
import gzip
import json
import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stepdensity.data import Options, Tally
from stepdensity.data.files import formats
from stepdensity.data.files import tallying as files
from stepdensity.data.files.formats import Dialect
from stepdensity.data.files.numerals import MISSING
from stepdensity.data.files.tallying import tally_file
from stepdensity.errors import DataError

EXPORTS = Path(__file__).with_name("exports")
X = [1.8, 3.6, 4.0, 1250.5]
CLEAN = "time,n\n3.6,79\n1.8,54\n4,74\n1250.5,62\n"


def read(path, **options):
    written = {key: options.pop(key) for key in vars(Dialect()) if key in options}
    return tally_file(path, dialect=Dialect(**written), **options)


@pytest.fixture
def count(tmp_path):
    def count(contents, name="data.csv", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read(tmp_path / name, **options)

    return count


def values(counted, *labels):
    cells = counted.tallies[labels].histogram
    return np.repeat(cells.values, cells.counts.astype(int)).tolist()


TABLES = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'time,n\n"3,6",79\n"1,8",54\n4,74\n"1.250,5",62\n',
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Geyser log, 1990\n\n" + CLEAN,
    "padded title": "Geyser log,\n,\n" + CLEAN,
    "comments": "# made by hand\n# time in minutes\n" + CLEAN,
    "blank rows": CLEAN.replace("54\n", "54\n\n,\n  \n") + "\n\n",
    "padding": CLEAN.replace(",", " ,  ").replace("\n", " \n "),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "row names": '"time","n"\n"a",3.6,79\n"b",1.8,54\n"c",4,74\n"d",1250.5,62\n',
    "years": "time,2020,2021\n3.6,1,1\n1.8,1,1\n4,1,1\n1250.5,1,1\n",
    "everything": "\ufeffGeyser\r\n\r\n TIME ; n\r\n 3,6 ;79\r\n\r\n1,8;54\r\n4;74\r\n1250,5;62",
    "latin-1 elsewhere": "time,town\n3.6,Köln\n1.8,a\n4,b\n1250.5,c\n".encode("latin-1"),
    "aligned": "  n    time\n 79     3.6\n  5     1.8 \n100\t4\n 62  1250.5\n",
    "aligned with tabs": "n\t\ttime\na\t\t3.6\nb\t\t1.8\nlonger\t4\nlonger\t1250.5\n",
    "aligned, with quotes": 'site  time\n"a b"  3.6\nc      1.8\nd      4\ne      1250.5\n',
    "aligned, with an index": "   time  n\n0   3.6  1\n1   1.8  1\n2     4  1\n3  1250.5  1\n",
    "spaces around an empty cell": "a b time\n1  3.6\n1  1.8\n1  4\n1 2 1250.5\n",
    "header in a comment": "# time n\n3.6 79\n1.8 54\n4 74\n1250.5 62\n",
    "comments anywhere": CLEAN.replace("54\n", "54\n# a\n#b,c,d\n#9.9,1\n") + "# time, in all\n",
    "more comments than data": "# time, in minutes\n" * 1500 + CLEAN,
    "a label with a hash": "id,time\n#1,3.6\n#2,1.8\n#ff,4\n#4,1250.5\n",
    "facts above": "Year,1990\nRate,2\n" + CLEAN,
    "semicolons in the text": "tags,time\na;b,3.6\nc;d,1.8\ne;f,4\ng;h,1250.5\n",
    "a long cell": "time,n\n3.6," + "a" * 200_000 + "\n1.8,a\n4,a\n1250.5,a\n",
    "dollars": 'time,n\n$3.60,1\n$1.80,1\n4,1\n"$1,250.50",1\n',
    "euros": "time;n\n3,60 €;1\n1,80\u00a0€;1\n4 €;1\n1.250,50 €;1\n",
    "percentages": "time\n3.6%\n1.8 %\n4%\n1250.5%\n",
    "records": json.dumps([{"time": x, "tags": [1, {}]} for x in X], indent=1),
    "json lines": '{"time": 3.6}\n{"a": 1, "time": "1.8"}\n\n{"time": 4}\n{"time": 1250.5}',
    "line break in a cell": 'time,note\n3.6,"a,\nb"\n1.8,\n4,\n1250.5,\n',
}


@pytest.mark.parametrize("contents", TABLES.values(), ids=TABLES)
def test_a_messy_table_gives_the_clean_ones_numbers(count, contents):
    counted = count(contents, column="Time")
    assert (values(counted), counted.tallies[()].missing) == (X, 0)


@pytest.mark.parametrize(
    "contents",
    [
        "3.6\n1.8\n4\n1250.5",
        "3.6 1.8 4 1250.5\n",
        "[3.6, 1.8, 4, 1250.5]",
        "3.6,1.8,4,1250.5\n",
        "3,6\n-999\n1,8\n4\n1250,5\n",
        "[\n 3.6,\n 1.8,\n 4,\n 1250.5\n]",
        "time\n3,6\n1,8\n4\n1 250,5\n",
        "Log,\nsite,time\na,3.6\nb,1.8\nc,4\nd,1250.5\n",
        "# made by hand\n   3.6\n   1.8\n# later\n   4\n1250.5\n",
        "eruption time\n3.6\n\n1.8\n4\n1.2505e3\n",
        "Geyser log\ntime\n3.6\n1.8\n4\n1250.5\n",
        "time\n3,6\n1,8\n4\n1250,5\n",
        "Log\n\ntime\n3,6\n1,8\n4,0\n1250,5\n",
        ",0\n0,3.6\n1,1.8\n2,4\n3,1250.5\n",
        ",time,site\n0,3.6,a\n1,1.8,b\n2,4,c\n3,1250.5,d\n",
    ],
)
def test_the_only_numeric_column_needs_no_name(count, contents):
    counted = count(contents, start=Tally(Options.checked(missing=-999)))
    assert values(counted) == X


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_text(count, suffix, library):
    packed = library.compress(CLEAN.encode())
    assert values(count(packed, f"data.csv{suffix}", column="time")) == X
    with pytest.raises(DataError, match="cannot be read"):
        count(packed[:-15], f"data.csv{suffix}", column="time")


def test_options_settle_what_a_file_leaves_open(count):
    assert values(count('x,y\n"1,250",a\n"3,600",b\n', decimal=".")) == [1250, 3600]
    assert values(count("1,25\n3,6\n", decimal=",")) == [1.25, 3.6]
    assert values(count(CLEAN.encode("utf-16"), column="1", encoding="utf-16")) == X


def test_missing_cells_are_counted(count):
    assert count("x,y\n1,a\n,b\nNA,c\n#N/A,d\nnan,e\n2,f\n").tallies[()].missing == 4
    assert count('x\n1\n""\n2\n').tallies[()].missing == 1


LONG = "x,y\n" + "1.5,a\n" * 5000


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CLEAN, "several numeric columns: 'time', 'n'"),
        ("x,y\n1,a\n\n2kg,b\n3,c\n", r"line 4 \(data row 2\), column 'x': '2kg' is not a number"),
        ("x,y\noops,a\n2,b\n3,c\n", "line 2 .* 'oops'"),
        ("x\noops\n2\n3\n", "line 2 .* 'oops'"),
        ("x\n1.2.3\n2\n3\n", "line 2 .* '1.2.3'"),
        ("1.5x\n2\n3\n", "line 1 .*'1.5x'"),
        ("x\n0x10\n2\n3\n", "line 2.* '0x10'"),
        (LONG + "#DIV/0!,b\n", "line 5002 .* '#DIV/0!'"),
        (LONG + '"1,500",b\n', "line 5002 .* '1,500' .* --decimal"),
        (LONG + "1,5,b\n", "line 5002 .* 3 cells where the table has 2"),
        (LONG + '1,"b\n2,c\n3,d\n', "never closed"),
        ("x,y\n1,a\n2,b,0\n3,c,0\n4,d,0\n", "line 2"),
        ('x,y\n"1,250",a\n"3,600",b\n', "could be 1.250 or 1250.*--decimal"),
        ("x;y\n1.250;a\n980;b\n", "could be 1.250 or 1250"),
        ("1,25\n3,6\n", "--decimal"),
        ("x\n1\n-inf\n", "line 3 .* infinite"),
        ("x\n1800000000000000001\n1800000000000000002\n", "subtract an offset"),
        ("a,b\nx,y\nz,w\n", "holds numbers"),
        ("x\n$1\n$2\n€3\n", "line 4 .* '€3'"),
        ("x\n10%\n20%\n0.3\n", "line 4 .* no % sign"),
        ("x\n€1.250\n€980\n", "could be 1.250 or 1250"),
        ("x\n12 kg\n500 g\n7 kg\n", "'12 kg'"),
        ("x\n9:30\n10:15\n11\n", "line 4 .* not a time of day"),
        ("x\n9:30\n10:15\n25:10\n", "line 4 .* '25:10'"),
        ("s    x\na    1\n     2\nc    3\n", "line 3 has 1 cell"),
        ('{"x": 1}\n{"x": 2\n{"x": 3}', 'bad JSON at \'{"x": 2'),
        ('{"data": [{"x": 1}, {"x": 2}]}', "several records"),
        ("[\n[1, 2],\n[3, 4]\n]", "holds text"),
        ("", "empty"),
        ("x\n", "no rows"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (b"PAR1\x15 and nothing more", "cannot be read"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_bad_file_is_refused_with_its_cause(count, contents, message):
    with pytest.raises(DataError, match=message):
        count(contents)


def test_a_column_must_be_there_once(count):
    with pytest.raises(DataError, match=r"no column 'tme'; the columns are 'time', 'n'"):
        count(CLEAN, column="tme")
    with pytest.raises(DataError, match="1 or 2"):
        count("x,x\n1,2\n", column="x")


def test_a_header_in_another_encoding_is_never_garbled(count):
    table = "Länge;n\n3,6;1\n1,8;2\n".encode("cp1252")
    for column in None, "Länge":
        with pytest.raises(DataError, match=r"'1', 'n'.*--encoding, such as cp1252"):
            count(table, column=column)
    counted = count(table, column="1")
    assert (values(counted), counted.tallies[()].name) == ([1.8, 3.6], None)
    assert "--encoding" in counted.remarks[0]
    counted = count(table, column="Länge", encoding="cp1252")
    assert (counted.tallies[()].name, counted.remarks) == ("Länge", [])


@pytest.mark.parametrize("options", [{"column": "site"}, {"column": "x", "weights": "site"}])
def test_a_column_of_text_is_called_that(count, options):
    table = pd.DataFrame({"site": [None, "north", "south"], "x": [1, 2, 3]})
    for contents in table.to_csv(index=False), table.to_parquet():
        with pytest.raises(DataError, match=r"'site' holds text, such as 'north'.*are: 'x'"):
            count(contents, **options)


def test_groups_frequencies_and_weights(count, monkeypatch):
    table = "site,x,times\na,1,2\nb,2,1\n a ,3,1\n,4,1\n\n"
    counted = count(table, by=["site"], frequencies="times")
    found = {label: values(counted, label) for (label,) in counted.tallies}
    assert found == {"a": [1, 1, 3], "b": [2], "(missing)": [4]}
    assert count(table, weights="times").tallies[()].weight_norm == pytest.approx(7**0.5)
    monkeypatch.setattr(files, "MAX_GROUPS", 2)
    with pytest.raises(DataError, match="over 2 groups"):
        count(table, by=["site"], column="x")


def test_labels_that_look_alike_are_joined_or_pointed_out(count):
    counted = count("site,x\nS\u00fcd,1\nSu\u0308d,2\nA+,3\nA-,4\n", by=["site"])
    assert (values(counted, "Süd"), counted.remarks) == ([1, 2], [])
    counted = count("site,x\nNord,1\nNORD,2\nNord.,3\n", by=["site"])
    assert len(counted.tallies) == 3
    assert "'Nord', 'NORD', 'Nord.' look alike" in counted.remarks[0]


def test_a_row_of_totals_is_not_a_value(count):
    table = "item,x\na,1.5\nb,\nc,2\n"
    with pytest.raises(DataError, match=r"line 5 .* 'Total:' and holds the sum"):
        count(table + "Total:,3.5\n,\n")
    assert values(count(table + "d,3.5\n")) == [1.5, 2, 3.5]
    assert values(count(table + "total,9\n")) == [1.5, 2, 9]


def test_parquet(tmp_path):
    path = tmp_path / "data.parquet"
    table = {
        "time": [*X, None],
        "site": pd.Categorical(list("aabbb")),
        "id": 2**60 + np.arange(5),
        "day": pd.date_range("2020", periods=5),
        "text": ["1", "2", "three", "4", None],
    }
    pd.DataFrame(table).to_parquet(path, row_group_size=2)
    counted = tally_file(path, column="TIME", by=["site"])
    assert (values(counted, "a"), values(counted, "b")) == (X[:2], X[2:])
    assert counted.tallies["b",].missing == 1
    for column, message in ("id", "offset"), ("day", "timestamp"), ("text", "row 3.*'three'"):
        with pytest.raises(DataError, match=message):
            tally_file(path, column=column)


def test_a_file_of_many_blocks_is_counted_whole(count):
    x = np.random.default_rng(0).integers(0, 1000, 1_500_000) / 8
    counted = count("\n".join(map(str, x.tolist())))
    assert values(counted) == np.sort(x).tolist()


def test_no_file_or_setting_outlasts_a_refusal(count):
    process = pytest.importorskip("psutil").Process()
    before = process.open_files(), csv.field_size_limit()
    for contents in pd.DataFrame({"x": ["1", "2", "three"]}).to_parquet(), "x\n1\n2\nthree\n":
        with pytest.raises(DataError, match="three") as caught:
            count(contents)
        assert (process.open_files(), csv.field_size_limit()) == before, caught


@pytest.mark.parametrize(
    ("name", "options", "n", "median"),
    [
        ("aligned_even.txt", {"column": "3"}, 60, 68.7),
        ("aligned_ragged.txt", {"column": "3"}, 60, 19.5),
        ("sampler_comments.csv", {"column": "theta"}, 60, 0.937),
        ("gauge_long_header.txt", {"column": "flow"}, 20, 3322),
        ("gauge_rdb.txt", {"column": "flow", "header_rows": 2}, 20, 3322),
        ("padded_title.csv", {"column": "amount"}, 60, 1189),
        ("stars.csv", {"column": "t", "missing": (*MISSING, "***")}, 60, 19.5),
        ("money.csv", {"column": "amount"}, 60, 1513),
        ("money.csv", {"column": "share"}, 60, 19.5),
    ],
)
def test_files_shaped_like_real_exports(name, options, n, median):
    x = values(read(EXPORTS / name, **options))
    assert (len(x), np.median(x)) == (n, pytest.approx(median, rel=3e-3))


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("gauge_rdb.txt", "flow", "'8s' is not a number.*--header-rows 2"),
        ("stars.csv", "t", r"'\*\*\*' is not a number.*--missing"),
    ],
)
def test_an_export_that_needs_an_option_names_it(name, column, message):
    with pytest.raises(DataError, match=message):
        read(EXPORTS / name, column=column)


def test_clock_times_are_hours_on_a_circle(count):
    counted = read(EXPORTS / "clock.csv", column="at")
    hours = pd.to_timedelta(pd.read_csv(EXPORTS / "clock.csv")["at"]) / pd.Timedelta(hours=1)
    assert values(counted) == pytest.approx(sorted(hours))
    assert counted.tallies[()].options.period == 24
    times = "at\n12:30 AM\n9:00:36\nNA\n12:15 pm\n11:45 PM\n"
    counted = count(times, start=Tally(Options.checked(bounds=(0, None))))
    assert values(counted) == pytest.approx([0.5, 9.01, 12.25, 23.75])
    assert (counted.tallies[()].options.period, counted.tallies[()].missing) == (None, 1)


def test_a_space_inside_a_value_splits_no_column(count):
    assert values(count("9:30 AM\n9:30 PM\n")) == [9.5, 21.5]
    assert values(count("amount paid\n1 250 €\n2 300 €\n")) == [1250, 2300]


def test_signs_of_money(count):
    counted = count('x,y\n-$5,a\n$-4,a\n($3),a\n"$1,250",a\n"$1,00,000",a\n')
    assert values(counted) == [-5, -4, -3, 1250, 100_000]


def test_whatever_is_passed_over_or_assumed_is_noted(count):
    assert "line 1 ('Log')" in count("Log\n\n" + CLEAN, column="n").remarks[0]
    assert "comments: 1" in count(CLEAN + "# 9.9,1\n", column="n").remarks[0]
    assert "row names" in count("x,y\n1,2,3\n2,2,4\n", column="x").remarks[0]
    assert "one column" in count("Log\n1,5\n2,5\n").remarks[0]
    years = "country,2020\na,1\nb,2\n"
    assert "--header-rows 1" in count(years).remarks[0]
    assert values(count(years, header_rows=1)) == values(count(years, column="2020")) == [1, 2]


def test_a_workbook(count):
    path = EXPORTS / "workbook.xlsx"
    counted = read(path, column="time", by=["site", "note"])
    assert (values(counted, "1", "v1.0"), values(counted, "2", "v1")) == (X[:2], X[2:])
    assert "'Log', 'Other'" in counted.remarks[0]
    assert values(read(path, column="at")) == [0.25, 9.5, 12, 12, 23.75]
    assert values(read(path, sheet="Other", decimal=",")) == [1.234, 2.5, 3.5]
    with pytest.raises(DataError, match="no sheet 'x'"):
        read(path, sheet="x")
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        count(path.read_bytes()[:500], "cut.xlsx")


@pytest.mark.parametrize("array", [False, True])
def test_json_is_read_across_blocks(count, monkeypatch, array):
    monkeypatch.setattr(formats, "BLOCK_BYTES", 200)
    records = [{"reply": {"ms": i / 8}} for i in range(3000)] + [{"reply": None}, {}]
    text = json.dumps(records) if array else "\n".join(map(json.dumps, records))
    counted = count(text, column="reply.ms")
    assert (values(counted), counted.tallies[()].missing) == ([i / 8 for i in range(3000)], 2)


def test_a_list_on_one_long_line_is_read_whole(count):
    assert count(", ".join(["1.25"] * 400_000)).tallies[()].n == 400_000
