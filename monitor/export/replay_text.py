"""What `replay` prints after the windows: alert episodes and release gates."""

from collections.abc import Sequence

from monitor.engine.episodes import Episode
from monitor.engine.history import MOST_EPISODES
from monitor.engine.snapshot import Releases
from monitor.errors import printable
from monitor.times import format_time
from monitor.windows.versions import Release


def episode_list(monitor: str, episodes: list[Episode], *, with_wait: bool) -> str:
    """Lists each episode with the time that the daemon would raise it, and its worst summary."""
    count = f"{len(episodes)} alert episode{'' if len(episodes) == 1 else 's'}"
    lines = [f"{monitor}: {'the last ' if len(episodes) >= MOST_EPISODES else ''}{count}"]
    for episode in episodes:
        alert, ended = episode.worst, episode.ended_at
        until = "the end, still on" if ended is None else format_time(ended)
        lines += [
            f"{format_time(episode.raised_at)} to {until}  {alert.severity} {alert.finding.kind}"
            f"  model {', '.join(episode.models)}"
            + (f", wait {episode.wait}" if with_wait and episode.wait else ""),
            f"    {alert.finding.summary}",
        ]
    return "\n".join(["", *map(printable, lines)])


def gate_list(horizons: Sequence[Releases]) -> str:
    """Lists the gates of each of a monitor's waits; empty without a challenger or new version."""
    lines = []
    for one in horizons:
        wait = f", at a wait of {one.monitor.wait_name}" if len(horizons) > 1 else ""
        for gate in (gate for gate in one.gates({}) if gate.baseline):
            release = Release(gate.model, gate.version)
            lines += [f"{gate.verdict:<9}  {release}{wait}", f"    {gate.reason}"]
    heading = ["", "", f"{horizons[0].monitor.name}: release gates"]
    return "\n".join(map(printable, [*heading, *lines])) if lines else ""
