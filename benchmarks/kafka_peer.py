"""The peer: ClickHouse, embedded, reading the same JSON records from lz4 files.

It joins once, and then computes only AUC for each window, overall and for three dimensions. It
prints its seconds, which leave out its start, and the last window's AUC.
"""

import json
import sys
import time
from pathlib import Path

from chdb.session import Session

from monitor.times import HOUR, MINUTE

SEGMENTS = "country", "device", "surface"
WAIT = 10 * MINUTE


def run(session: Session, folder: Path, ends: list[int], *, exploded: bool) -> float:
    names = ", ".join(SEGMENTS)
    scored = "impression_id String, score Float64"
    columns = [
        "ts Int64",
        *(f"{name} LowCardinality(String)" for name in SEGMENTS),
        f"items Nested({scored})" if exploded else scored,
    ]
    item, unnest = ("items.", "ARRAY JOIN items") if exploded else ("", "")
    session.query(f"""
        CREATE TABLE rows ENGINE = MergeTree ORDER BY ts AS
        SELECT ts, score, {names}, clicked_at - ts BETWEEN 0 AND {WAIT} AS label
        FROM (
            SELECT xxh3({item}impression_id) AS key, ts, {item}score AS score, {names}
            FROM file('{folder}/impressions.*.lz4', JSONEachRow, '{", ".join(columns)}') {unnest}
        ) AS shown
        LEFT JOIN (
            SELECT xxh3(impression_id) AS key, min(ts) AS clicked_at
            FROM file('{folder}/labels.*.lz4', JSONEachRow, 'impression_id String, ts Int64')
            GROUP BY key
        ) AS clicks USING key
        SETTINGS flatten_nested = 0""")
    scopes = ", ".join(f"({name})" for name in ("", *SEGMENTS))
    for end in ends:
        # Two groupArrays need not keep their rows in the same order.
        aucs = session.query(f"""
            WITH groupArray((score, label)) AS pairs
            SELECT count() AS size, arrayROCAUC(pairs.1, pairs.2) FROM rows
            WHERE ts >= {end - HOUR} AND ts < {end}
            GROUP BY GROUPING SETS ({scopes}) ORDER BY size DESC""")
    return float(str(aucs).split()[0].split(",")[1])


if __name__ == "__main__":
    files, (window_ends, has_lists) = Path(sys.argv[1]), json.loads(sys.argv[2])
    clickhouse = Session(str(files / "clickhouse"))
    began = time.perf_counter()
    auc = run(clickhouse, files, window_ends, exploded=has_lists)
    print(time.perf_counter() - began, auc)
