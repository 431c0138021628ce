"""What the arguments name: files, options and a cluster. Each is imported only if it is used."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from monitor.columns.fates import Stream
from monitor.commands.arguments import EXTRAS, MEASURE_PREFIX
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.backend import Backend
    from monitor.cluster.actors import Cluster
    from monitor.sources.files.dataset import Dataset


def dataset_of(arguments: Namespace, files: Sequence[str], *, labels: bool = False) -> "Dataset":
    from monitor.sources.files.dataset import Dataset

    columns = arguments.label_columns if labels else arguments.columns
    return Dataset(files, arguments.encoding, columns, arguments.positive)


def datasets_of(arguments: Namespace) -> "dict[Stream, Dataset]":
    """Of `--impressions`, `--given` and `--labels`, where they are named."""
    return {
        stream: dataset_of(arguments, files, labels=stream is not Stream.IMPRESSIONS)
        for stream in Stream
        if (files := getattr(arguments, stream))
    }


def options_of(arguments: Namespace) -> dict[str, Any]:
    """The options that were given, as the Python API takes them."""
    from monitor.evaluation.options import OPTIONS

    given = vars(arguments)
    measures = {
        key.removeprefix(MEASURE_PREFIX): given[key]
        for key in given
        if key.startswith(MEASURE_PREFIX)
    }
    if "all" in measures.get("extras", ()):
        measures["extras"] = list(EXTRAS)
    where: dict[str, list[str | None]] = {}
    for name, value in given.get("where", ()):
        where.setdefault(name, []).append(value or None)
    options = {key: given[key] for key in OPTIONS if key in given}
    return options | {"measures": measures, "where": where}


def cluster_of(arguments: Namespace) -> "AbstractContextManager[Cluster | None]":
    if (arguments.cluster is None) != (arguments.shards is None):
        raise UserError("--cluster and --shards go together")
    if arguments.cluster is None:
        return nullcontext()
    from monitor.cluster.ray_connection import connect

    return connect(arguments.cluster, arguments.shards)


@contextmanager
def backend_of(arguments: Namespace) -> "Iterator[Backend]":
    with cluster_of(arguments) as cluster:
        if cluster:
            from monitor.cluster.cluster_backend import ClusterBackend

            yield ClusterBackend(cluster)
        else:
            from monitor.backend import LocalBackend

            yield LocalBackend()
