"""Files that can be read, but would give wrong numbers if taken at their word."""

import json

import numpy as np
import polars as pl
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from monitor.commands import replay_state
from monitor.sources.files import chunks
from monitor.state.directory import StateDirectory
from monitor.times import DAY, HOUR, SECOND, format_time
from tests.commands.test_replay_windows import written
from tests.support.engines import START, feed_section, joined_section

FIELDS = {"id": "impression_id", "time": "ts", "score": "score"}


def clicks_section(**changes):
    made = feed_section(**{"segments": [], "step": "1h"} | changes)
    made["impressions"]["fields"] = dict(FIELDS)
    return made


def traffic(count=12 * 3600, every=SECOND, delay=9 * SECOND, rate=0.3):
    random = np.random.default_rng(0)
    ids, scores = np.arange(count), random.random(count)
    shown = pl.DataFrame({"impression_id": ids, "ts": START + ids * every, "score": scores})
    clicked = shown.filter(random.random(count) < rate * scores)
    return shown, clicked.select("impression_id", pl.col("ts") + delay)


@pytest.fixture
def run(command, tmp_path, caplog):
    """Gives the status, the output, and all that was said beside it."""

    def run(name, monitors, shown, labels=None, *words, suffix="csv"):
        (config := tmp_path / "aucmon.yaml").write_text(yaml.safe_dump({"monitors": monitors}))
        for stream, rows in ("impressions", shown), ("labels", labels):
            if rows is not None:
                words += f"--{stream}", written(tmp_path / f"{stream}.{suffix}", rows)
        caplog.clear()
        form = ["--format", "json"] if name == "replay" else []
        status, output, log = command(name, "--config", config, *words, *form)
        return status, output, log + caplog.text

    return run


def results(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(
    ("start", "end", "verb", "complete"),
    [(2.5, 13, "start", range(4, 12)), (0, 8.5, "end", range(1, 9))],
)
def test_windows_beyond_the_labels_span_are_incomplete(run, start, end, verb, complete):
    shown, clicks = traffic()
    clicks = clicks.filter(pl.col("ts").is_between(START + start * HOUR, START + end * HOUR))
    status, output, log = run("replay", [clicks_section()], shown, clicks)
    count = 11 - (verb == "end")  # the last hour still waits for its labels
    assert (status, len(results(output))) == (0, count)
    ends = [one["end"] for one in results(output) if one["complete"]]
    assert ends == [format_time(START + hour * HOUR) for hour in complete]
    assert f"labels are missing from {count - len(complete)} windows" in log
    assert f"warning: the labels {verb} at" in run("check", [clicks_section()], shown, clicks)[1]


@pytest.mark.parametrize("every", [7_000, 100_000], ids=["a fast host", "one row"])
@pytest.mark.parametrize("stream", ["impressions", "labels", "joined rows"])
def test_a_few_times_that_are_far_ahead_take_a_replay_no_further(run, stream, every):
    shown, clicks = traffic(count=6 * 3600 - 600)
    section, files, at = clicks_section(windows=["3h"]), [shown, clicks], int(stream == "labels")
    if stream == "joined rows":
        section = joined_section(windows=["3h"])
        files = [shown.with_columns(label=pl.col("impression_id") % 2)]
    files[at] = files[at].with_columns(pl.col("ts") + (pl.int_range(pl.len()) % every == 9) * DAY)
    _, output, log = run("replay", [section], *files)
    hours = range(1, 7 if stream == "joined rows" else 6)
    assert [one["end"] for one in results(output)] == [format_time(START + n * HOUR) for n in hours]
    assert "taken to end at 2026-03-02T05:" in log


@pytest.mark.parametrize(
    ("changes", "shape"),
    [
        ({}, {}),
        ({}, {"rate": 0.0003}),
        (
            {"wait": "30d", "step": "1d", "windows": ["1d"]},
            {"every": 120 * SECOND, "delay": 21 * DAY},
        ),
    ],
    ids=["whole", "sparse clicks", "outcomes that take weeks"],
)
def test_labels_that_are_only_few_or_slow_leave_windows_complete(run, changes, shape):
    _, output, log = run("replay", [clicks_section(**changes)], *traffic(**shape))
    assert {one["complete"] for one in results(output)} == {True}
    assert "labels are missing" not in log


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_labels_without_a_usable_row_are_refused(run, suffix):
    shown, clicks = traffic(8000)
    for labels in clicks.clear(), clicks.with_columns(impression_id=pl.lit(None, pl.String)):
        status, output, log = run("replay", [clicks_section()], shown, labels, suffix=suffix)
        assert (status, output) == (2, "")
        assert f"labels.{suffix}: no row counts" in log


def test_labels_with_other_ids_are_warned_of(run):
    shown, clicks = traffic(8000)
    strangers = clicks.with_columns(pl.col("impression_id") + 10**6)
    assert "100% of the labels find no" in run("replay", [clicks_section()], shown, strangers)[2]
    assert "labels find no" not in run("replay", [clicks_section()], shown, clicks)[2]


def test_labels_that_miss_the_wait_are_warned_of_and_are_not_too_recent(run):
    shown, clicks = traffic(8000)
    slow = pl.int_range(pl.len()) % 5 > 0
    clicks = clicks.with_columns(ts=pl.col("ts") + slow * 600 * SECOND, slow=slow)
    log = run("replay", [clicks_section()], shown, clicks)[2]
    recent = clicks.filter(~pl.col("slow"), pl.col("impression_id") >= 7200)
    assert "80% of the labels find no impression within `wait` (5m)" in log
    assert f"{clicks['slow'].sum():,} orphan, {len(recent)} too recent" in log


def test_a_hole_in_the_labels_makes_no_negatives(run):
    shown, clicks = traffic(3 * 3600)
    hole = pl.col("ts").is_between(START + HOUR, START + HOUR + 1200 * SECOND, "left")
    monitors = [clicks_section(step="10m")]
    whole, holed = (
        results(run("replay", monitors, shown, labels)[1])[5:]
        for labels in (clicks, clicks.filter(~hole))
    )
    assert [one["complete"] for one in holed] == [False] * 8 + [True] * 4
    for right, one in zip(whole, holed, strict=True):
        assert one["complete"] == (one["overall"] == right["overall"])
        assert one["overall"]["positive_rate"] == pytest.approx(0.15, abs=0.02)
    assert all(one["alerts"][0]["kind"] == "labels_missing" for one in holed[1:8])


def test_nothing_is_printed_if_a_later_monitor_cannot_read_the_files(run):
    second = clicks_section(name="second", segments=["contry"])
    status, output, log = run("replay", [clicks_section(), second], *traffic(8000))
    assert (status, output) == (2, "")
    assert "'contry'" in log and "'second'" in log


def test_ids_written_with_a_zero_fraction_find_their_impressions(run):
    shown, clicks = traffic(8000)
    floats = clicks.cast({"impression_id": pl.Float64})
    expected = run("replay", [clicks_section()], shown, clicks)[1]
    assert results(expected)[0]["overall"]["positives"] > 0
    for suffix in "csv", "jsonl":
        assert run("replay", [clicks_section()], shown, floats, suffix=suffix)[1] == expected


def test_outcomes_with_a_zero_fraction_are_mapped_but_names_stay_apart(run):
    monitor = joined_section(fields={"model": "model"}, segments=["model"])
    monitor["impressions"]["values"] = {1: 0, 2: 1}
    models = ["5.10", "5.1", "5.0", "5", "e\u0301", "\u00e9"]
    rows = pl.DataFrame({"model": models}).with_columns(ts=START, score=0.5, label=2.0)
    found = results(run("replay", [monitor], rows)[1])
    positives = {one["model"]: one["overall"]["positives"] for one in found}
    assert positives == {"5.10": 1, "5.1": 1, "5.0": 1, "5": 1, "\u00e9": 2}
    assert all(list(one["segments"]["model"]) == [one["model"]] for one in found)


@pytest.mark.parametrize(("labels", "said"), [([-1, 0, 1], True), ([-1, -1, 1], False)])
def test_labels_both_below_and_at_0_are_negatives_and_are_pointed_out(run, labels, said):
    rows = pl.DataFrame({"ts": START, "score": [0.9, 0.1, 0.5], "label": labels})
    _, output, log = run("replay", [joined_section()], rows)
    assert results(output)[0]["overall"]["auc"] == 0.5
    assert ("below 0 and 0" in log) == said
    assert ("below 0 and 0" in run("check", [joined_section()], rows)[1]) == said


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    "day", [20260105, 26010506, 260105, 2026010506, 202601050630, 20260105063000, 5012026]
)
def test_dates_written_as_numbers_are_refused_in_every_format(run, suffix, day):
    rows = pl.DataFrame({"ts": [day, day + 1], "score": [0.1, 0.2], "label": [0, 1]})
    for name, expected in ("replay", 2), ("check", 1):
        status, output, log = run(name, [joined_section()], rows, suffix=suffix)
        assert (status, "look like dates" in output + log) == (expected, True)


def test_a_majority_of_repeated_ids_is_a_problem(run):
    shown, clicks = (rows.with_columns(pl.col("impression_id") // 4) for rows in traffic(8000))
    status, output, _ = run("check", [clicks_section()], shown, clicks)
    assert (status, "problem: 75.0% of impressions repeat an id" in output) == (1, True)


@pytest.mark.parametrize("null", ["NULL", r"\N", "NA", "NaN", "None", "guest"])
def test_a_spelled_null_is_no_user_but_is_a_segment(command, run, tmp_path, null):
    random = np.random.default_rng(0)
    users = random.choice([null] * 20 + [str(user) for user in range(20)], 2000)
    rows = pl.DataFrame({"ts": START, "user": users, "score": random.random(2000)})
    rows = rows.with_columns(label=pl.col("score") > random.random(2000))
    known = rows if null == "guest" else rows.filter(pl.col("user") != null)
    groups = known.partition_by("user")
    aucs = [roc_auc_score(of["label"], of["score"]) for of in groups]
    gauc = pytest.approx(np.average(aucs, weights=list(map(len, groups))))

    path = written(tmp_path / "rows.csv", rows)
    words = "--user", "user", "--segment", "user", "--format", "json"
    (result,) = results(command("evaluate", path, *words)[1])
    assert result["overall"]["gauc"] == gauc
    assert null in result["segments"]["user"]
    monitors = [joined_section(fields={"user": "user"})]
    assert results(run("replay", monitors, rows)[1])[0]["overall"]["gauc"] == gauc
    for said in " ".join(result["notes"]), run("check", monitors, rows)[1]:
        assert (f"one user holds {np.mean(users == null):.0%}" in said) == (null == "guest")


def test_checkpoints_on_the_way_release_rows_and_count_only_at_the_end(run, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 5000)
    monitors, files = [clicks_section(), clicks_section(name="second")], traffic()

    def replayed(name):
        return run("replay", monitors, *files, "--save-state", tmp_path / name, suffix="parquet")

    def saved(name):
        directory = StateDirectory(tmp_path / name)
        state = directory.read()
        directory.close()
        return state and {
            name: (one.fates, one.known_until) for name, one in state.monitors.items()
        }

    expected, write, written_for = replayed("at once")[:2], replay_state.Draft.write, []

    def interrupted(draft, funnel):
        write(draft, funnel)
        (engine,) = funnel.engines
        written_for.append(engine.monitor.name)
        pieces = [
            piece for pane in engine.rows.save().panes["impressions"].values() for piece in pane
        ]
        assert all(piece.events.load for piece in pieces)
        assert not list((tmp_path / "in steps").glob("manifest*"))
        if len(written_for) == 3:
            raise SystemExit(130)

    monkeypatch.setattr(replay_state, "CHECKPOINT_ROWS", 5000)
    monkeypatch.setattr(replay_state.Draft, "write", interrupted)
    assert replayed("in steps")[0] == 130
    assert (written_for, saved("in steps")) == (["feed"] * 3, None)
    assert replayed("in steps")[:2] == expected
    assert saved("in steps") == saved("at once") is not None
    assert len(list((tmp_path / "in steps").glob("manifest*"))) == 1
