"""The program's first and last moments."""

import sys

from tests.support.programs import Daemon, eventually, free_port

# A signal at each import from the command line's first, and another as the interpreter ends.
HANGING_UP = """
import os, runpy, signal, sys

class Last:
    def __del__(self, hang_up=signal.raise_signal, number=signal.SIGHUP):
        hang_up(number)

def on_event(event, arguments, started=[]):
    if event == "import" and (started or arguments[0].startswith("monitor.commands")):
        started.append(True)
        os.kill(os.getpid(), signal.SIGHUP)

last = Last()
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.addaudithook(on_event)
runpy.run_module("monitor", run_name="__main__")
"""


def test_sighup_ends_the_daemon_at_no_moment_of_its_start_or_stop(tmp_path):
    command = [sys.executable, "-c", HANGING_UP]
    fields = {"time": "ts", "score": "score", "label": "label"}
    monitor = {"name": "feed", "impressions": {"topic": "rows", "fields": fields}}
    kafka = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    with Daemon(tmp_path, {"kafka": kafka, "monitors": [monitor]}, command=command) as daemon:
        eventually(lambda: daemon.get("/-/healthy") and "has been reloaded" in daemon.log)
        daemon.process.terminate()
        assert daemon.process.wait(120) == 0
