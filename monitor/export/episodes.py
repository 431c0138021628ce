"""Alert episodes as text."""

from monitor.engine.episodes import Episode
from monitor.engine.history import MOST_EPISODES
from monitor.errors import printable
from monitor.times import format_time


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
