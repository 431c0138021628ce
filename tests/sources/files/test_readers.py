import csv
import gzip
import io
import json
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.decode import values
from monitor.decode.reasons import Reason
from monitor.errors import UserError
from monitor.sources.files import chunks, contents
from monitor.sources.files.chunks import Wanted
from monitor.sources.files.dataset import Dataset

CLEAN = "score,label,city\n0.25,1,Bern\n0.5,0,São Paulo\n"
ROWS = [("0.25", "1", "Bern"), ("0.5", "0", "São Paulo")]


@pytest.fixture
def write(tmp_path):
    def write(saved, name="rows.csv"):
        data = saved.encode() if isinstance(saved, str) else saved
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


def column_names(path):
    return Dataset([path]).names()


def chunks_of(path, names=("score", "label", "city"), verbatim=("city",), **options):
    wanted = Wanted(dict.fromkeys(names, pl.String()), verbatim, "label", "score")
    return list(Dataset([path], **options).chunks(wanted))


def rows_of(*arguments, **options):
    """Each row by its line: its values, or why it is damaged."""
    return {
        int(line): Reason(chunk.reasons[at]) if chunk.reasons[at] else row
        for chunk in chunks_of(*arguments, **options)
        for at, (line, row) in enumerate(zip(chunk.lines, chunk.table.rows(), strict=True))
    }


SAVED = {
    "byte-order mark": ("\ufeff" + CLEAN, 2),
    "Windows line ends": (CLEAN.replace("\n", "\r\n"), 2),
    "old Mac line ends": (CLEAN.replace("\n", "\r"), 2),
    "no last line end": (CLEAN.strip(), 2),
    "semicolons and decimal commas": (CLEAN.replace(",", ";").replace(".", ","), 2),
    "quoted decimal commas": ('score,label,city\n"0,25",1,Bern\n"0,5",0,São Paulo\n', 2),
    "tabs": (CLEAN.replace(",", "\t"), 2),
    "spaces": (CLEAN.replace(",", " , "), 2),
    "header case": (CLEAN.replace("score,label", "SCORE , Label"), 2),
    "trailing separators": (CLEAN.replace("\n", ",\n"), 2),
    "trailing separators in rows only": (CLEAN.replace("\n", ",\n").replace("city,", "city"), 2),
    "empty rows below": (CLEAN + ",,\n  \n\n", 2),
    "UTF-16": (CLEAN.encode("utf-16"), 2),
    "spaces before quotes": ('score, label, city\n0.25, 1, "Bern"\n0.5, 0, "São Paulo" \n', 2),
    "lined up with spaces": ('score label city\n 0.25     1 Bern\n  0.5     0 "São Paulo"\n', 2),
    "title": ("Scores, labels, cities, and more\n\n" + CLEAN, 4),
    "title in cells": ("Report,,\nExported,2026-01-05,\n" + CLEAN, 4),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";"), 3),
    "title that is a column's name": ("score\n" + CLEAN, 3),
}


@pytest.mark.parametrize("name", SAVED)
def test_csv_as_people_save_it_gives_the_clean_rows(write, name):
    text, first = SAVED[name]
    assert rows_of(write(text)) == dict(enumerate(ROWS, first))
    assert list(rows_of(write(text), ["score"])) == [first, first + 1]
    assert [name.lower() for name in column_names(write(text))] == ["score", "label", "city"]


@pytest.mark.parametrize(
    "damage", ['0.1,1,"Rome', '"0.1,1,Rome', "0.1,1", "0,1,1,Rome", "0,1,1,", "\0\0"]
)
def test_a_damaged_csv_line_costs_no_other(write, damage):
    path = write(f'score,label,city\n0.25,1,Bern\n{damage}\n0.5,0,São Paulo\n\n1,1,"a ""b"""\n')
    assert rows_of(path) == {2: ROWS[0], 3: Reason.NOT_CSV, 4: ROWS[1], 6: ("1", "1", 'a "b"')}


@pytest.mark.parametrize("seed", range(4))
def test_what_pythons_csv_writes_is_read_back_across_small_blocks(write, monkeypatch, seed):
    choose = random.Random(seed)
    monkeypatch.setattr(contents, "BLOCK_LETTERS", choose.randint(30, 90))
    text, expected = io.StringIO(), {}
    writer = csv.writer(text, delimiter=choose.choice(",;\t"), quoting=seed % 2)
    writer.writerow(["score", "unused", "city"])
    for number in range(100):
        unused, city = ("".join(["<", *choose.choices(',;\n"é a', k=4), ">"]) for _ in range(2))
        expected[text.getvalue().count("\n") + 1] = (city, str(number))
        writer.writerow([number, unused, city])
    path = write(text.getvalue(), "rows.csv.gz")
    assert rows_of(path, ["city", "score"]) == expected
    lines = [
        [chunk.lines.tolist() for chunk in chunks_of(path, [name])] for name in ("city", "score")
    ]
    assert lines[0] == lines[1] and len(lines[0]) > 10


@pytest.mark.parametrize("seed", range(5))
def test_any_bytes_give_a_row_for_each_line_number(write, seed):
    noise = bytes(random.Random(seed).choices(b',,,""\n\n\r a1\x1e\x1f\xff\0', k=5000))
    rows = rows_of(write(CLEAN.encode() + noise), verbatim=())
    assert [rows[2], rows[3]] == ROWS and len(rows) > 100


def test_another_encoding_is_read_when_named_and_is_harmless_in_an_unused_column(write):
    path = write(CLEAN.encode("cp1252"))
    assert rows_of(path, encoding="cp1252") == dict(enumerate(ROWS, 2))
    assert rows_of(path, ["score"]) == {2: ("0.25",), 3: ("0.5",)}
    for encoding in "latin", "hex":
        with pytest.raises(UserError, match="is no encoding"):
            rows_of(path, encoding=encoding * 2 if encoding == "latin" else encoding)


def test_a_bad_byte_in_text_that_is_plainly_utf_8_costs_its_row(write):
    found = rows_of(write((CLEAN + "0.5,1,東京\n" * 9).encode() + b"0.1,1,B\xffrn\n"))
    assert (len(found), found[12], found[13]) == (12, ("0.5", "1", "東京"), Reason.NOT_TEXT)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("letters", [10, 1000])
@pytest.mark.parametrize("column", [0, 1, 2])
def test_stray_quotes_in_an_unused_column_swallow_no_row(
    write, monkeypatch, separator, letters, column
):
    monkeypatch.setattr(contents, "BLOCK_LETTERS", letters)
    queries = ["query", '"red shoes', "hat", 'screen 27"', '"best" desk', '"a', 'b"', '"end']
    rows = [["score", "label"], *([f"0.{at}", "1"] for at in range(7))]
    lines = (
        [*row[:column], query, *row[column:]] for row, query in zip(rows, queries, strict=True)
    )
    found = rows_of(write("\n".join(map(separator.join, lines))), ["score", "label"])
    assert found == dict(enumerate(map(tuple, rows[1:]), 2))


def test_quotes_escaped_as_spark_does_are_read_wherever_they_first_occur(write):
    rows = "0.1,1,Bern\n" * 600 + '0.2,0,"a \\"b\\", c"\n0.3,1,\\N\n'
    found = rows_of(write("score,label,city\n" + rows))
    assert (found[602], found[603]) == (("0.2", "0", 'a "b", c'), ("0.3", "1", "\\N"))


def test_a_backslash_in_a_record_of_several_lines_is_a_letter_unless_it_escapes_a_quote(write):
    found = rows_of(write(CLEAN + '0.1,\\N,"C:\\a\nb"\n0.2,1,"\\"a\\"\nb"\n'))
    assert (found[4], found[6]) == (("0.1", "\\N", "C:\\a\nb"), ("0.2", "1", '"a"\nb'))


@pytest.mark.parametrize("seed", range(6))
def test_damage_anywhere_among_quoted_rows_costs_its_line_alone(write, monkeypatch, seed):
    choose, separator = random.Random(seed), ",;|"[seed % 3]
    monkeypatch.setattr(contents, "BLOCK_LETTERS", 700)
    cities = {"Bern": "Bern", '"a,b"': "a,b", '"a\n\nb"': "a\n\nb", '"5"" nail"': '5" nail'}
    text, expected = "score,label,city\n", {}
    for number in range(200):
        line, city = text.count("\n") + 1, choose.choice(list(cities))
        if number % 7 == 3:
            text += choose.choice(['1,1,"Rome', '"1,1,Rome', "1,1", '1,1,"a",b']) + "\n"
            expected[line] = Reason.NOT_CSV
        else:
            text += f"{number},0,{city}\n"
            expected[line] = (str(number), "0", cities[city].replace(",", separator))
    assert rows_of(write(text.replace(",", separator))) == expected


def test_stray_quotes_swallow_no_row_that_lacks_a_number(write):
    rows = '"red\t\t0.1\t0\nhat\t\t0.4\t0\n27"\t3\t0.3\t1\n' + "desk\t3\t0.8\t1\n" * 20
    found = rows_of(write("query\tage\tscore\tlabel\n" + rows), ["score"])
    assert [found[2], found[3], found[4], len(found)] == [("0.1",), ("0.4",), ("0.3",), 23]


def test_a_lone_quote_escaped_before_a_separator_costs_no_row(write):
    assert rows_of(write(CLEAN + '0.1,1,"27\\", black"\n'))[4] == ("0.1", "1", '27", black')


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "label,score,city,shop\n" + "1,0.5,Rome,a\n" * 9,
        CLEAN.strip() + "label,score,city\n1,0.5,Rome\n",
        "2026,score,label\n1,0.5,1\n2026,label,score\n1,1,0.5\n",
    ],
    ids=["wider and longer", "no line end", "a number for a name"],
)
def test_any_second_header_in_another_order_is_refused(write, text):
    with pytest.raises(UserError, match="is a second header"):
        rows_of(write(text), ["score", "label"])


@pytest.mark.parametrize(
    "rows", ["a,0.1,0\nb,0.4,0\nc,0.8,1\n合计,1.3,1", "a,0.5,1\nb,0.2,0\n" * 6 + "Summe,0.77,6"]
)
def test_totals_are_known_with_one_click_or_beside_any_score(write, rows):
    *others, last = rows_of(write("shop,score,label\n" + rows), ["score", "label"]).values()
    assert last == Reason.TOTALS and Reason.TOTALS not in others


def test_blanks_are_kept_within_quotes_and_trimmed_outside_them(write):
    path = write('score,city\n1, Bern \n2," Bern "\n3," a ""b"""\n4," a\nb "\n')
    cities = [city for (city,) in rows_of(path, ["city"]).values()]
    assert cities == ["Bern", " Bern ", ' a "b"', " a\nb "]


def test_parts_joined_with_their_headers_are_read_if_these_agree(write):
    assert rows_of(write(CLEAN + "\ufeff" + CLEAN)) == dict(
        zip([2, 3, 5, 6], ROWS * 2, strict=True)
    )


SHOPS = "shop,score,label\n{}a,0.1,0\nb,0.4,0\nc,0.35,1\nd,0.8,1\n{}"


@pytest.mark.parametrize(
    "totals", ["合计,1.65,2", "Gesamt,0.41,2", ",1.65,2", "Moyenne,0.4125,0.5", "Total,9,1"]
)
@pytest.mark.parametrize("letters", [5, 1000])
def test_a_last_row_of_totals_is_left_out_in_any_language(write, monkeypatch, totals, letters):
    monkeypatch.setattr(contents, "BLOCK_LETTERS", letters)
    found = rows_of(write(SHOPS.format("", totals)), ["score", "label"])
    assert [line for line, row in found.items() if row == Reason.TOTALS] == [6]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("summary", [pl.DataFrame.sum, pl.DataFrame.mean])
@pytest.mark.parametrize("pieces", [1, 4])
def test_totals_are_left_out_of_each_part_in_any_format(
    tmp_path, monkeypatch, suffix, summary, pieces
):
    monkeypatch.setattr(contents, "BLOCK_LETTERS", 4000 // pieces**2)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 120 // pieces)
    rows = pl.DataFrame({"score": [0.25, 0.5, 0.875] * 30, "label": [0.0, 0, 1] * 30})
    for part in range(2):
        writer = getattr(
            pl.concat([rows, summary(rows)]), f"write_{suffix.replace('jsonl', 'ndjson')}"
        )
        writer(tmp_path / f"{part}.{suffix}")
    reasons = [one for chunk in chunks_of(tmp_path, rows.columns) for one in chunk.reasons]
    assert reasons == ([Reason.NONE] * 90 + [Reason.TOTALS]) * 2


@pytest.mark.parametrize(
    "rows", ["0.1,0\n0.4,1\n0.3,0\n0.8,1", "0.9,1\n0.1,0\n0.6,1\n0.5,2"], ids=["sum", "mean"]
)
def test_a_last_row_that_nearly_sums_up_a_few_by_chance_is_kept(write, rows):
    assert Reason.TOTALS not in rows_of(write("score,label\n" + rows), ["score", "label"]).values()


def test_totals_on_top_are_left_out_subtotals_refused_and_graded_labels_kept(write):
    names = ["score", "label"]
    assert rows_of(write(SHOPS.format("Итого,1.65,2\n", "")), names)[2] == Reason.TOTALS
    assert rows_of(write(SHOPS.format("", "e,0.9,2")), names)[6] == ("0.9", "2")
    with pytest.raises(UserError, match="line 6 is a subtotal"):
        rows_of(write(SHOPS.format("", "小计,1.65,2\ne,0.5,1\n")), names)


def test_commas_in_an_unused_column_change_no_number(write):
    text = "score\tlabel\ttags\n3.125\t0\t12,34\n4.250\t1\t5\n"
    assert rows_of(write(text), ["score"]) == {2: ("3.125",), 3: ("4.250",)}
    with pytest.raises(UserError, match=r"3\.125 in 'score' may have a point between thousands"):
        rows_of(write(text + "987\t1\t5\n"), ["score"])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("letters", [7, 1000])
def test_a_json_array_is_read_a_piece_at_a_time(write, monkeypatch, indent, letters):
    monkeypatch.setattr(contents, "BLOCK_LETTERS", letters)
    records = [{"city": "}, [São", "more": [{"a": 1}]}, {"city": "Bern"}]
    path = write(json.dumps(records, indent=indent), "a.json")
    assert rows_of(path, ["city"]) == {1: ("}, [São",), 2: ("Bern",)}


def test_parquet_times_may_be_in_a_zone_that_has_no_name(tmp_path):
    times = pa.array([1_769_871_840_000], pa.timestamp("ms", "+05:30"))
    pq.write_table(pa.table({"ts": times}), tmp_path / "a.parquet")
    (chunk,) = chunks_of(tmp_path / "a.parquet", ["ts"])
    assert values.times(chunk.table["ts"]).to_list() == [1_769_871_840_000]
    assert values.texts(chunk.table["ts"]).item().startswith("2026-01-31")


def test_commas_that_may_mark_thousands_and_verbatim_columns_are_left_alone(write):
    path = write('weight,score,city\n"1,234","1,234","1,5"\n7,"0,5",b\n')
    found = rows_of(path, ["weight", "score", "city"], verbatim=["city"])
    assert found[2] == ("1,234", "1.234", "1,5")


@pytest.mark.parametrize(
    "spelled",
    [
        "2026/01/31 15:04",
        "31.01.2026 15:04:00",
        "31/01/2026 15:04",
        "1/31/2026 3:04 PM",
        "31 Jan 2026 15:04",
        "31-Jan-2026 16:04:00+01:00",
        "January 31, 2026 15:04",
        "2026-01-31 15:04",
    ],
)
def test_a_date_with_one_reading_is_read(write, spelled):
    (chunk,) = chunks_of(write(f'ts,label\n"{spelled}",1\n'), ["ts"])
    assert values.times(chunk.table["ts"]).to_list() == [1_769_871_840_000]


@pytest.mark.parametrize("spelled", ["01/02/2026 15:04", "31/01/26"])
def test_a_date_with_two_readings_is_not_guessed(write, spelled):
    assert rows_of(write(f"ts,label\n{spelled},1\n"), ["ts"]) == {2: (spelled,)}


@pytest.mark.parametrize("name", ["rows.jsonl", "ROWS.NDJSON.gz"])
def test_json_lines_are_numbered_past_blank_and_damaged_ones(write, monkeypatch, name):
    monkeypatch.setattr(contents, "BLOCK_LETTERS", 20)
    text = '\ufeff{"Score": 0.25}\r\n\r\n  \n{"Score": \n[1]\n {"Score": "1", "late": 2} '
    expected = {1: ("0.25", None), 4: Reason.NOT_JSON, 5: Reason.NOT_JSON, 6: ("1", "2")}
    assert rows_of(write(text, name), ["score", "late"]) == expected
    assert column_names(write(text, name)) == ["Score", "late"]


@pytest.mark.parametrize(
    ("name", "head", "line"), [("a.csv", "score\n", "%s"), ("a.jsonl", "\n", '{"score": "%s"}')]
)
def test_an_overlong_line_costs_no_other(write, name, head, line):
    text = head + "\n".join(line % value for value in ("1", "9" * 3 * contents.MAX_LINE, "2"))
    found = rows_of(write(text, name), ["score"])
    assert (found[2], found[4]) == (("1",), ("2",))
    assert found[3] in (Reason.TOO_LARGE, Reason.NOT_JSON)


def test_nested_json_is_read_as_the_type_asked_for(write):
    items = pl.List(pl.Struct({"id": pl.String}))
    (chunk,) = Dataset([write('{"items": [{"id": 7, "x": 1}]}\n', "a.jsonl")]).chunks(
        Wanted({"items": items})
    )
    assert chunk.table.rows() == [([{"id": "7"}],)]


@pytest.mark.parametrize("name", ["rows [1].parquet", "rows.parquet.gz"])
def test_parquet_keeps_its_types_and_its_chunks_whatever_the_row_groups(write, monkeypatch, name):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 40)
    table, file = pl.DataFrame({"Score": range(100), "^items$": [[{"id": 1}]] * 100}), io.BytesIO()
    table.write_parquet(file, row_group_size=33)
    path = write(file.getvalue(), name)
    for names in ["score"], ["^items$", "score"]:
        assert [chunk.lines[0] for chunk in chunks_of(path, names)] == [1, 41, 81]
    assert rows_of(path, ["score", "^items$"]) == dict(enumerate(table.rows(), 1))
    assert chunks_of(path, ["score"])[-1].done == 1
    assert column_names(path) == table.columns


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        (
            "a.csv",
            "Title\nscores,label,city\n1,1,a\n",
            r"no column 'score' \(did you mean 'scores'\?\); there are 'scores', 'label', 'city'",
        ),
        ("a.csv", "Score,SCORE,label,city\n", "2 columns are named 'score'"),
        ("a.csv", CLEAN.encode("utf-16-le"), "the header is in another encoding"),
        ("a.csv", "", "is empty"),
        ("a.csv", ",,\n", "has no header"),
        ("a.csv", CLEAN.encode("cp1252"), "line 3 is in another encoding"),
        ("a.csv", "得分,label,city\n1,1,a".encode("gbk"), "the header is in another encoding"),
        ("a.jsonl", '{"city": "北京"}'.encode("gbk"), "line 1 is in another encoding"),
        ("a.csv", CLEAN + "label,score,city\n1,0.5,Rome", "line 4 is a second header"),
        ("a.csv", CLEAN + "\ufeffid,score,label,city\n", "line 4 is a second header"),
        ("a.csv.GZ", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Truncated"),
        ("a.json", '[\n{"score": 1},\n{"score": \n]', "row 2 is not JSON"),
        ("a.parquet", CLEAN, "PAR1"),
        ("a.xlsx", b"PK\3\4", "is a zip, or a workbook that cannot be read"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_file_that_cannot_be_read_gets_one_line_with_the_cause(write, name, saved, message):
    with pytest.raises(UserError, match=f"^[^\n]*{name}: [^\n]*{message}[^\n]*$"):
        chunks_of(write(saved, name))


def test_points_mark_thousands_only_beside_decimal_commas(write):
    path = write("weight;score;logit\n1.234;0,5;1.234\n1.234,5;1,234;0.5\n")
    found = rows_of(path, ["weight", "score", "logit"])
    assert found == {2: ("1234", "0.5", "1.234"), 3: ("1234.5", "1.234", "0.5")}
    assert rows_of(write("weight;score\n1.234;0.5\n"), ["weight"]) == {2: ("1.234",)}


def test_an_empty_json_lines_file_has_no_rows(write):
    assert chunks_of(write("", "rows.jsonl")) == column_names(write("", "rows.jsonl")) == []
