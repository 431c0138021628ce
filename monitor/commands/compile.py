"""`aucmon compile`: Numba compiles a loop for the types that it is called with, so this makes the
daemon's, `replay`'s and `evaluate`'s calls, on a little of the demo's traffic.
"""

import compileall
import logging
from argparse import Namespace
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import get_args

import polars as pl

import monitor
from monitor.config.measures import Extra
from monitor.config.monitors import Monitor
from monitor.demo.story import LEARNING, MONITOR, TOPICS, scenes
from monitor.sources.live import rehearse
from monitor.times import DAY, now_ms

# A baseline and then the first incident, since only that runs the search for causes.
_HEALTHY, _SCENES = replace(LEARNING, hours=4), 33


def compile(_: Namespace) -> int:
    print("Compiling, which takes some seconds if it has not been done yet.", flush=True)
    logging.getLogger("monitor").setLevel(logging.ERROR)
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=2)
    played = list(islice(scenes((now_ms() // DAY - 1) * DAY, first=_HEALTHY), _SCENES))
    impressions, clicks = (pl.concat(one.events[topic] for one in played) for topic in TOPICS)

    messages = impressions.head(100).write_ndjson().encode().splitlines()
    rehearse(Monitor.model_validate(MONITOR), "impressions", messages)
    monitor.replay(MONITOR, impressions, clicks)

    clicked = pl.col("impression_id").is_in(clicks["impression_id"].implode())
    monitor.evaluate(
        pl.concat([impressions.with_columns(label=clicked)] * 2),  # enough for the large sort
        user="user_id",
        request="request_id",
        segments=["country"],
        measures={"extras": list(get_args(Extra))},
    )
    return 0
