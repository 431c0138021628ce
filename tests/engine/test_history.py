from monitor.demo.traffic import Conditions, Traffic
from monitor.engine import history
from monitor.windows.rows import Scope
from tests.support.stories import Story


def test_history_has_past_results_models_side_by_side_and_episodes():
    story = Story(Traffic(1, 300, 0.3), step="1h")
    results = story.play(14) + story.play(4, Conditions(skill=0.6, model="v2")) + story.play(2)
    found = story.engine.history.json()

    assert [(one["end"], one["auc"], one["gauc"]) for one in found["results"]] == [
        (one["end"], one["overall"]["auc"], one["overall"]["gauc"]) for one in results
    ]
    v1, v2 = found["models"]
    assert (v1["model"], v1["windows"], v2["model"], v2["windows"]) == ("v1", 15, "v2", 4)
    assert all(v2[key] < v1[key] for key in ("auc", "gauc", "ndcg"))
    (episode,) = (one for one in found["alerts"] if one["kind"] == "auc_drop")
    assert (episode["models"], episode["last"], episode["firing"]) == (["v2"], v2["last"], False)

    brazil = story.engine.history.json(Scope("country", "BR"))["results"][-1]
    assert brazil["auc"] == results[-1]["segments"]["country"]["BR"]["auc"]


def test_history_is_bounded(monkeypatch):
    monkeypatch.setattr(history, "MOST_POINTS", 64)
    story = Story(Traffic(1, 20), step="5m", segments=[])
    results = story.play(10)
    points = story.engine.history.json()["results"]
    assert 64 <= len(points) <= 96 < len(results)
    assert points[-1]["end"] == results[-1]["end"]
