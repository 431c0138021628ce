"""Live objects to stored structs to MessagePack, and back.

Decoding builds only the declared structs, so it can run no code.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from monitor.blocks import Block

NameBlock = Callable[[Block[Any]], str]
OpenBlock = Callable[[str, Any], Block[Any]]
_Convert = Callable[[Any], Any]


def encode(stored: object, name_block: NameBlock | None = None) -> bytes:
    """A block is left out, and stands as the name that `name_block` gives it."""

    def plain(other: object) -> object:
        if isinstance(other, np.ndarray):
            data = np.ascontiguousarray(other).reshape(-1).view(np.uint8).data
            return other.dtype.str, other.shape, msgspec.msgpack.Ext(0, data)
        if isinstance(other, np.generic):
            return other.item()
        if isinstance(other, Block) and name_block:
            return name_block(other)
        raise NotImplementedError(f"{type(other)} cannot be saved")

    return msgspec.msgpack.encode(stored, enc_hook=plain)


def encode_with_blocks(stored: object, names: Iterator[str]) -> tuple[bytes, dict[str, Block[Any]]]:
    """With its blocks by name. One that has no name yet takes the next of `names`."""
    blocks = {}

    def name(block: Block[Any]) -> str:
        block.name = block.name or next(names)
        blocks[block.name] = block
        return block.name

    return encode(stored, name), blocks


def decode(data: bytes | memoryview, kind: Any, open_block: OpenBlock | None = None) -> Any:
    """`open_block` gets a block's name and the stored type of its value."""

    def typed(wanted: Any, found: Any) -> object:
        if get_origin(wanted) is Block and open_block:
            return open_block(found, get_args(wanted)[0])
        dtype, shape, raw = found
        return np.frombuffer(raw, dtype).reshape(shape).copy()  # the copy is aligned and writable

    # An extension's bytes come as a view. Format 1 has plain ones, which are copied twice.
    return msgspec.msgpack.decode(data, type=kind, dec_hook=typed, ext_hook=lambda _, view: view)


@dataclass(frozen=True)
class Schema:
    """Converts between a live type and the `stored` one. `on_disk` is for a block's value."""

    stored: Any
    dump: _Convert
    load: _Convert
    on_disk: bool = False


@cache
def schema_of(live: Any, stored: Any) -> Schema:
    """Records are paired field by field, by name. Raises TypeError unless every field has its
    pair, so that no refactoring can drop a stored value unseen.
    """
    kind, parts = get_origin(live) or live, get_args(live)
    if kind is Annotated and get_origin(parts[0]) is not Block:
        return schema_of(parts[0], stored)
    if kind in (Annotated, Block):
        (value,) = get_args(parts[0]) if kind is Annotated else parts
        inner = schema_of(value, *get_args(stored))
        return _of_block(stored, Schema(inner.stored, inner.dump, inner.load, kind is Annotated))
    if _field_types(live) is not None:
        return _of_record(live, stored)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return Schema(stored, lambda member: member.value, kind)
    if kind in (Union, UnionType):
        parts = tuple(part for part in parts if part is not NoneType)
    if kind is np.ndarray or not any(map(_needs_converting, parts)):
        return Schema(stored, _same, _same)
    stored_parts = (part for part in get_args(stored) if part is not NoneType)
    inners = [schema_of(*pair) for pair in zip(parts, stored_parts, strict=True) if ... not in pair]
    dumps, loads = [one.dump for one in inners], [one.load for one in inners]
    variadic = ... in parts
    return Schema(stored, _each(kind, dumps, variadic), _each(kind, loads, variadic))


def _same(value: Any) -> Any:
    return value


def _needs_converting(live: Any) -> bool:
    kind = get_origin(live) or live
    if kind is Block or _field_types(live) is not None:
        return True
    is_enum = isinstance(kind, type) and issubclass(kind, Enum)
    return is_enum or (kind is not np.ndarray and any(map(_needs_converting, get_args(live))))


def _each(kind: Any, converts: list[_Convert], variadic: bool) -> _Convert:
    """For an optional value or a container, given a function for each of its type's arguments."""
    first, last = converts[0], converts[-1]
    if kind in (Union, UnionType):
        (only,) = converts
        return lambda value: None if value is None else only(value)
    if issubclass(kind, Mapping):
        return lambda items: {first(key): last(value) for key, value in items.items()}
    if kind is tuple and not variadic:
        return lambda items: tuple(of(one) for of, one in zip(converts, items, strict=True))
    make = kind if kind in (tuple, set, frozenset) else list
    return lambda items: make(map(first, items))


def _of_block(stored: Any, inner: Schema) -> Schema:
    """The block stays the same object, so one that several fields share is stored once."""

    def dump(block: Block[Any]) -> Block[Any]:
        block.schema = inner
        return block

    def load(block: Block[Any]) -> Block[Any]:
        if not block.schema:
            block.convert(inner.load, keep_in_memory=not inner.on_disk)
        return dump(block)

    return Schema(stored, dump, load)


def _of_record(live: Any, stored: Any) -> Schema:
    ours, theirs = _field_types(live) or {}, _field_types(stored) or {}
    if unpaired := ours.keys() ^ theirs.keys():
        raise TypeError(f"{live} and {stored} do not both have {', '.join(sorted(unpaired))}")
    inners = [(name, schema_of(ours[name], theirs[name])) for name in ours]
    make_live, make_stored = get_origin(live) or live, get_origin(stored) or stored
    return Schema(
        stored,
        lambda one: make_stored(**{name: of.dump(getattr(one, name)) for name, of in inners}),
        lambda one: make_live(**{name: of.load(getattr(one, name)) for name, of in inners}),
    )


def _field_types(record: Any) -> dict[str, Any] | None:
    """Of a dataclass, struct or named tuple, with its type arguments filled in. Else None."""
    kind = get_origin(record) or record
    if is_dataclass(kind):
        names = [field.name for field in fields(kind)]
    elif not (names := getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", [])):
        return None
    given = dict(zip(getattr(kind, "__parameters__", ()), get_args(record), strict=True))

    def filled(hint: Any) -> Any:
        if isinstance(hint, TypeVar):
            return given[hint]
        free = getattr(hint, "__parameters__", ()) if given else ()
        return hint[tuple(given[one] for one in free)] if free else hint

    hints = get_type_hints(kind, include_extras=True)
    return {name: filled(hints[name]) for name in names}
