"""Sends the story to a broker, faster than real time, and shows in the terminal how it goes."""

import threading
from collections.abc import Callable

from monitor.demo.broker import Sender, as_messages
from monitor.demo.story import LEARNING, SCENE, Scene, scenes
from monitor.engine.snapshot import Snapshot
from monitor.export.tables import HEADLINE, scope_table
from monitor.times import DAY, HOUR, format_time, now_ms

_HEAD_START = 60 * DAY  # simulated time never overtakes the clock, and then keeps its pace


def play(
    sender: Sender,
    partitions: dict[str, int],
    speed: float,
    stopping: threading.Event,
    show: Callable[[Scene], None],
    has_room: Callable[[Scene], bool] = lambda _: True,
) -> None:
    """The learning goes as fast as `has_room` allows, so that the first alert comes soon."""
    for scene in scenes((now_ms() - _HEAD_START) // HOUR * HOUR):
        while scene.end > now_ms() or not has_room(scene):
            if stopping.wait(0.05):
                return
        for topic, events in scene.events.items():
            sender.send(topic, as_messages(events), range(partitions[topic]))
        show(scene)
        if stopping.wait(0 if scene.act is LEARNING else SCENE / 1000 / speed):
            return


def screen(snapshot: Snapshot, scene: Scene) -> str:
    lines = [f"Now playing: {scene.act.title}", ""]
    if not snapshot.results:
        return "\n".join([*lines, "Waiting for the first window (the first run compiles, once)"])
    result, statuses = snapshot.results[0], snapshot.monitors[0].statuses
    state = result.assessment.alerting.replace("_", " ")
    lines += [
        f"Model {result.model}, simulated hour to {format_time(result.end)}; alerting: {state}",
        scope_table(result.measures, HEADLINE),
        "",
    ]
    alerts = [
        f"{alert.severity.upper()} {alert.finding.kind} ({now.model}): {alert.finding.summary}"
        for now in statuses
        for alert in now.alerts
    ]
    return "\n".join([*lines, *(alerts or ["No alerts"])])
