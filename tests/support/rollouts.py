"""Traffic that is served by several models and versions."""

from functools import cache

import numpy as np
import polars as pl
import yaml

from monitor.demo.traffic import Traffic
from monitor.engine.snapshot import Releases
from monitor.times import HOUR
from tests.support.engines import START, Driver, feed_section
from tests.support.rigs import quick_section, scenes
from tests.support.stories import Story

HOURLY = pl.format("h{}", (pl.col("ts") - START) // HOUR)
_RARE = pl.col("user_id").str.contains("[0-1].$")


def versioned(section):
    section["impressions"]["fields"]["version"] = "build"
    return section


def some_users(digits):
    """A tenth of them for each digit."""
    return pl.col("user_id").str.contains(f"[{digits}]$")


def serving(*rules, model="prod", build="b1"):
    """A `change`. Each rule is (rows, model, build, noise): who serves them, and how badly."""

    def text(value):
        return pl.lit(value) if isinstance(value, str) else value

    def change(impressions):
        rows = impressions.with_columns(model=text(model), build=text(build))
        for chosen, other, version, noise in rules:
            random = np.random.default_rng(int(rows["ts"][0]))
            odds = pl.col("score") / (1 - pl.col("score"))
            odds = odds * np.exp(random.normal(0, noise, len(rows)))
            new = {"model": text(other), "build": text(version), "score": odds / (1 + odds)}
            rows = rows.with_columns(
                pl.when(chosen).then(value).otherwise(name).alias(name)
                for name, value in new.items()
            )
        return rows

    return change


def story(rows_per_minute=600, versions=True, **settings):
    section = feed_section(wait="10m", **{"step": "30m", "segments": ["country"]} | settings)
    played = Story(Traffic(1, rows_per_minute, click_rate=0.15))
    played.driver = Driver(versioned(section) if versions else section)
    played.engine = played.driver.engine
    return played


def gates(engine, **bars):
    """By (model, version)."""
    return {(gate.model, gate.version): gate for gate in Releases.of(engine).gates(bars)}


@cache
def rollout_scenes():
    """From the third scene on: a bad canary, a tiny one, and a shadow that is as good."""
    rules = (some_users("012"), "prod", "bad", 2), (some_users("9") & _RARE, "prod", "tiny", 0)
    found = []
    for number, (shown, clicks) in enumerate(scenes(8, rows_per_minute=400)):
        rows = serving(*rules * (number >= 2))(shown)
        shadow = rows.with_columns(model=pl.lit("shadow"), build=pl.lit("good"))
        found.append((pl.concat([rows, shadow]).sort("ts") if number >= 2 else rows, clicks))
    return found


def replay_of_rollout(folder):
    """The words that replay `rollout_scenes` from files."""
    (folder / "aucmon.yaml").write_text(yaml.safe_dump({"monitors": [versioned(quick_section())]}))
    words = ["replay", "--config", folder / "aucmon.yaml"]
    streams = zip(*rollout_scenes(), strict=True)
    for name, parts in zip(("impressions", "labels"), streams, strict=True):
        pl.concat(parts).write_parquet(folder / f"{name}.parquet")
        words += [f"--{name}", folder / f"{name}.parquet"]
    return words
