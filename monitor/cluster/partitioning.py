"""Which shard a row belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from monitor.cluster.actors import ObjectRef
from monitor.columns.compiled import Array, Keys
from monitor.columns.events import Events
from monitor.sources.feed import StreamKey
from monitor.windows.encoder import cluster_keys

Part = dict[StreamKey, Events | None]


def shard_of(keys: Keys, shards: int) -> Array:
    """By bits that neither the buckets nor the hash tables use. Checkpoints depend on it."""
    return (keys >> np.uint64(40)).astype(np.uint32) % np.uint32(shards)


def by_id(events: Events, shards: int) -> list[Events | None]:
    """Partition for the join. Rows without ids need no join, so they go to their user's shard."""
    if "id" not in events:
        return by_user(events, shards)
    return by_number(events, shard_of(events["id"], shards), shards)


def by_user(events: Events, shards: int) -> list[Events | None]:
    return by_number(events, shard_of(cluster_keys(events), shards), shards)


def by_number(events: Events, numbers: Array, count: int) -> list[Events | None]:
    """Part i has the rows whose number is i, or is None if there are none."""
    parts = dict(events.split(numbers))
    return [parts.get(number) for number in range(count)]


@dataclass(frozen=True)
class Partitioned:
    """A Batch that goes from a reader straight to the shards. Each of `parts` is a shard's."""

    rows: int
    newest: int
    parts: list[ObjectRef] = field(default_factory=list)

    def __len__(self) -> int:
        return self.rows


def deal(
    batches: Mapping[StreamKey, Events], shards: int
) -> tuple[dict[StreamKey, Partitioned], list[Part]]:
    """Returns a summary of each batch, with its `parts` still empty, and each shard's part."""
    dealt = {key: by_id(events, shards) for key, events in batches.items()}
    notes = {key: Partitioned(len(events), events.newest) for key, events in batches.items()}
    return notes, [{key: parts[at] for key, parts in dealt.items()} for at in range(shards)]
