"""Release gates as text."""

from collections.abc import Sequence

from monitor.engine.releases import Releases
from monitor.errors import printable
from monitor.windows.versions import Release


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
