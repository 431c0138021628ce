"""False alerts on healthy traffic, and the delay of an alert by size of loss and by volume.

The traffic is `alert_traffic`'s, with an hour's window, 5-minute steps and the default alert
settings. Rows come joined, so a real delay is longer by the labels' wait. The figures count event
time, and do not depend on the machine.
"""

import argparse
import copy
from collections import Counter
from statistics import median

from benchmarks.alert_traffic import FAMILIES, Source, skill_to_lose
from benchmarks.harness import print_table
from monitor.times import HOUR, MINUTE
from tests.support.engines import START, Driver, joined_section

# The family, its rows an hour, and the healthy hours to play.
CASES = (
    ("credit", 3_000, 96),
    ("credit", 100_000, 48),
    ("search", 30_000, 72),
    ("search", 1_000_000, 12),
    ("ads", 100_000, 48),
    ("ads", 1_000_000, 12),
    ("fraud", 200_000, 72),
    ("video", 20_000, 96),
    ("video", 1_000_000, 24),
)
LOSSES = (0.005, 0.01, 0.02, 0.05)
TRIALS, HOURS_ALLOWED = 3, 4


def play(driver: Driver, source: Source, hour: int, loss: float = 0) -> None:
    start = START + hour * HOUR
    driver.feed(source.hour(start, loss), watermark=start + HOUR)
    driver.results.clear()


def delays(healthy: tuple[Driver, Source], onset: int, loss: float, trial: int) -> list[float]:
    """Minutes to the first `auc_drop` for all traffic, and to its page."""
    driver, source = copy.deepcopy(healthy)
    source.random = source.random.spawn(trial + 1)[-1]
    found: dict[str, float] = {}
    for hour in range(onset, onset + HOURS_ALLOWED):
        play(driver, source, hour, loss)
        for episode in driver.engine.history.episodes():
            finding, minutes = episode.alert.finding, (episode.raised_at - START) / MINUTE
            is_overall_drop = finding.kind == "auc_drop" and not finding.scope.dimension
            if is_overall_drop and minutes > 60 * onset:
                found.setdefault(episode.alert.severity, minutes - 60 * onset)
        if "critical" in found:
            break
    return [min(found.values(), default=float("inf")), found.get("critical", float("inf"))]


def row(name: str, rows_an_hour: int, hours: int, seed: int) -> list:
    family = FAMILIES[name]
    fields = {"user": "user"} | ({"request": "request"} if family.rows_a_request > 1 else {})
    driver = Driver(joined_section(fields=fields, segments=["region", "channel"], step="5m"))
    source = Source(family, rows_an_hour, seed)
    for hour in range(hours):
        play(driver, source, hour)
    false = Counter(episode.alert.severity for episode in driver.engine.history.episodes())
    rate, auc, skills = skill_to_lose(family, LOSSES)
    cells = [name, f"{auc:.2f}", f"{rate:.1%}", f"{rows_an_hour:,}", hours]
    cells.append(", ".join(str(false[severity]) for severity in ("critical", "warning", "info")))
    for skill in skills:
        trials = [delays((driver, source), hours, skill, trial) for trial in range(TRIALS)]
        cells.append(" / ".join(f"{median(of):.0f}" for of in zip(*trials, strict=True)))
    return [str(cell).replace("inf", "-") for cell in cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    header = ["Traffic", "AUC", "Positives", "Rows an hour", "Healthy hours"]
    header += ["False critical, warning, info", *(f"Loss of {loss}" for loss in LOSSES)]
    print_table(header, (row(*case, arguments.seed) for case in CASES))


if __name__ == "__main__":
    main()
