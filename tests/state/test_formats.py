"""State that an earlier version wrote opens, and the daemon goes on from it."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pytest

from monitor.alerts import observation
from monitor.state import codec, format1, format2
from tests.state.golden_schema import described
from tests.state.make_fixture import MONITORS, SAVED_AFTER, STORY, send
from tests.support.rigs import Rig, assert_close, scene_kafka

HERE = Path(__file__).parent
LABEL_RATES = MONITORS[0]["name"], "watch", "labels", "rates"
# Parts of a format 1 monitor that the migration reshapes. Each has a test of its own.
RESHAPED = {
    ("latest", "complete"),
    ("history", "pages", "5m", "complete"),
    ("history", "pages", "20m", "complete"),
    ("watermarks",),
    ("watch",),
    ("history", "ended", "gravity"),
    ("history", "firing", "gravity"),
    ("latest", "report"),
    ("join", "accepted_labels"),
    ("join", "unlabelled"),
}


@pytest.fixture
def path(tmp_path):
    return shutil.copytree(HERE / "format-1", tmp_path / "state")


def state_bytes(path):
    body = max(path.glob("manifest-*")).read_bytes().partition(b"\n")[2]
    return msgspec.msgpack.decode(body)["state"]


def values_in(path):
    """(place, value) for every value of the newest checkpoint, read with no struct."""

    def leaves(value, place):
        if isinstance(value, str) and value in blocks:
            yield from leaves(msgspec.msgpack.decode(blocks[value].read_bytes()), place)
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from leaves(inner, (*place, key))
        elif isinstance(value, list):
            for inner in value:
                yield from leaves(inner, place)
        else:
            yield place, repr(value.data if isinstance(value, msgspec.msgpack.Ext) else value)

    blocks = {one.name: one for one in (path / "blocks").iterdir()}
    return list(leaves(msgspec.msgpack.decode(state_bytes(path))["monitors"], ()))


@pytest.mark.parametrize("module", [format1, format2])
def test_the_stored_structs_equal_the_golden_schema(module):
    name = module.__name__.rpartition(".")[2]
    assert described(module.State) == (HERE / f"{name}.txt").read_text()


def test_every_value_of_the_fixture_is_in_the_engines_and_is_saved_again(path):
    def is_reshaped(place):
        return any(place[1 : 1 + len(part)] == part for part in RESHAPED)

    old = Counter((at[0], value) for at, value in values_in(path) if not is_reshaped(at))
    old -= Counter((at[0], "0") for at, of in values_in(path) if (at[1], of) == ("fates", "0"))
    Rig(scene_kafka(), path, *MONITORS).checkpoint()
    assert old.total() > 500
    lost = old - Counter((at[0], value) for at, value in values_in(path))
    assert not list(lost)


def test_the_fixtures_results_are_served_as_they_were_stored(path):
    stored = msgspec.msgpack.decode(state_bytes(path))["monitors"]
    engines = Rig(scene_kafka(), path, *MONITORS).pipeline.engines
    for name, monitor in stored.items():
        (old,), (result,) = monitor["latest"], engines[name].latest
        assert {key: result.json[key] for key in old["report"]} == old["report"]
        assert result.complete == old["complete"]
        flags = [
            of for at, of in values_in(path) if at[:2] + at[4:] == (name, "history", "complete")
        ]
        assert flags == [repr(one["complete"]) for one in engines[name].history.json()["results"]]


def test_the_fixtures_watermarks_are_kept_by_stream(path):
    engines = Rig(scene_kafka(), path, *MONITORS).pipeline.engines
    for name, old in msgspec.msgpack.decode(state_bytes(path))["monitors"].items():
        marks = engines[name].watermarks
        assert [marks["impressions"].time, marks["labels"].time] == old["watermarks"][:2]


def test_the_fixtures_label_rates_are_carried_over(path):
    old = [(at[4], value) for at, value in values_in(path) if at[:4] == LABEL_RATES]
    stored = msgspec.msgpack.decode(state_bytes(path))["monitors"][LABEL_RATES[0]]
    periods = Rig(scene_kafka(), path, *MONITORS).engine.labels.rates.periods
    assert len(periods) == len(stored["watch"]["labels"]["rates"]["periods"]) == 10
    kept = {repr(float(n)) for one in periods for of in one.tallies.value.values() for n in of}
    assert {value for place, value in old if place == "periods"} <= kept


def test_the_fixtures_baselines_and_alerts_are_carried_over(path):
    stored = msgspec.msgpack.decode(state_bytes(path))["monitors"]["feed"]
    (old,), engine = stored["latest"], Rig(scene_kafka(), path, *MONITORS).engine
    detector, monitor = engine.detector, engine.monitor
    engine.rows.load_windows()
    window = engine.rows.measure(monitor.shortest, monitor.measures, {})
    now = detector.assess("v1", monitor.shortest, window, monitor, lacks_labels=False).json
    # It was the windows' median, and is their mean.
    assert now["baseline"]["overall"] == pytest.approx(
        old["report"]["baseline"]["overall"], rel=0.04
    )
    assert now["auc_change"]["mix"] == pytest.approx(0, abs=0.03)
    said = [one.finding.summary for one in detector.alerts("v1", monitor)]
    assert said == [one["finding"]["summary"] for one in old["alerts"]]
    assert len(engine.history.firing) == len(stored["history"]["firing"]) > 0
    assert detector.previews.lineage.tracks["v1"].usual(monitor).high_psi > 0


def test_the_joins_counts_are_taken_from_its_rows_again(path):
    old, rig = msgspec.msgpack.decode(state_bytes(path)), Rig(scene_kafka(), path, *MONITORS)
    for name, engine in rig.pipeline.engines.items():
        joiner, join = engine.rows.joiner, old["monitors"][name]["join"]
        assert joiner.labels.counted == join["accepted_labels"] > 0
        assert getattr(joiner, "unlabelled", 0) == join["unlabelled"]


@pytest.mark.parametrize("change", [{"surprise": 1}, {"published_at": msgspec.NODEFAULT}])
def test_a_field_too_many_or_too_few_is_refused(path, change):
    state = msgspec.msgpack.decode(state_bytes(path)) | {"monitors": {}} | change
    data = msgspec.msgpack.encode({k: v for k, v in state.items() if v is not msgspec.NODEFAULT})
    with pytest.raises(msgspec.ValidationError, match=next(iter(change))):
        codec.decode(data, format1.State)


def test_a_live_field_that_is_renamed_alone_is_refused():
    @dataclass
    class Delays:
        wait: int
        total_ms: int
        histogram: tuple[int, ...] = ()

    with pytest.raises(TypeError, match="do not both have counts, histogram"):
        codec.schema_of(Delays, format1.Delays)


def test_the_fixture_keeps_its_alert_and_goes_on_exactly(path, tmp_path):
    assert sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) < 300_000
    kafka, fresh = scene_kafka(), Rig(scene_kafka(), tmp_path / "fresh", *MONITORS)
    send(kafka, range(SAVED_AFTER))
    rig, shown = Rig(kafka, path, *MONITORS), json.loads((path / "shown.json").read_text())
    assert rig.engine.latest[0].json["overall"]["auc"] == shown["auc"]
    assert sorted(rig.firing()) == shown["firing"]

    send(kafka, range(SAVED_AFTER, len(STORY)), rig)
    rig.checkpoint()
    rig.restart()
    send(fresh.kafka, range(len(STORY)), fresh)
    assert "auc_drop" in rig.firing()
    for name, engine in rig.pipeline.engines.items():
        # The release counted an impression as unlabelled a window sooner.
        fates, expected = (of.fates for of in (engine, fresh.pipeline.engines[name]))
        assert set((fates - expected) + (expected - fates)) <= {("impressions", "unlabelled")}
        (result,), (expected,) = engine.latest, fresh.pipeline.engines[name].latest
        for key in "impressions", "positives", "auc", "gauc":
            assert_close(result.json["overall"][key], expected.json["overall"][key])
    assert rig.engine.latest[0].json["baseline"]


def test_the_measures_that_baselines_store_by_position_are_those_of_format_2():
    """Any other list is a new format, and needs a migration."""
    watched = ("auc", "gauc", "ndcg", "calibration_ratio")
    assert observation.KEYS == ("positive_rate", "log_loss", "repeats", *watched)  # noqa: SIM300
