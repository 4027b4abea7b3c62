"""How a kernel's types lie in memory, and how NumPy's arrays and Python's values become them.

A type comes down to its leaves. A leaf is one field of numbers, which with the vectors, matrices
and arrays around it is one strided NumPy view of the device's bytes.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from . import _core

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Data: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Path: TypeAlias = tuple[str, ...]
Shape: TypeAlias = tuple[int, ...]

SCALAR, VECTOR, MATRIX, ARRAY, STRUCT = range(5)  # keel_type_kind
SCALAR_CODES = "xbBhHiIqQefd"  # keel_scalar, as struct and NumPy spell it. The first is untyped.


class Type(NamedTuple):
    """A keel_type. The one member of a vector, a matrix or an array is its element."""

    name: str
    kind: int
    code: str
    size_bytes: int
    length: int  # 0 for a runtime-sized array.
    stride_bytes: int
    members: tuple[tuple[str, int, Type], ...]  # The name, offset and type of each.

    @staticmethod
    def read(raw: _core.RawType) -> Type:
        name, kind, scalar, size_bytes, length, stride_bytes, raw_members = raw
        members = tuple((field, offset, Type.read(type)) for field, offset, type in raw_members)
        return Type(name, kind, SCALAR_CODES[scalar], size_bytes, length, stride_bytes, members)

    @property
    def last(self) -> Type:
        return self.members[-1][2]

    @property
    def is_untyped(self) -> bool:
        return self.kind == SCALAR and self.code == "x"

    def tail(self) -> Path | None:
        """The fields that lead to its runtime-sized array, if it has one."""
        if self.kind == STRUCT and self.members and (rest := self.last.tail()) is not None:
            return (self.members[-1][0], *rest)
        return () if self.kind == ARRAY and not self.length else None

    def with_length(self, length: int) -> Type:
        """Fixes the length of its runtime-sized array."""
        if self.kind == ARRAY:
            return self._replace(length=length, size_bytes=length * self.stride_bytes)
        name, offset, last = self.members[-1]
        last = last.with_length(length)
        members = (*self.members[:-1], (name, offset, last))
        return self._replace(members=members, size_bytes=offset + last.size_bytes)

    def dtype(self) -> np.dtype[Any]:
        """Has no padding. A vector, a matrix or an array gives one with a shape."""
        if self.kind == STRUCT:
            return np.dtype([(name, type.dtype()) for name, _, type in self.members])
        if self.kind == SCALAR:
            return np.dtype(f"V{self.size_bytes}" if self.is_untyped else self.code)
        element = self.last.dtype()
        return np.dtype((element.base, (self.length, *element.shape)))

    def leaves(self) -> Iterator[Leaf]:
        if self.kind == SCALAR:
            yield Leaf((), self.dtype(), 0, (), ())
        for name, offset, type in self.members:
            for leaf in type.leaves():
                if self.kind == STRUCT:
                    yield leaf._replace(path=(name, *leaf.path), offset=offset + leaf.offset)
                else:
                    shape, strides = (self.length, *leaf.shape), (self.stride_bytes, *leaf.strides)
                    yield leaf._replace(shape=shape, strides=strides)


class Leaf(NamedTuple):
    path: Path
    dtype: np.dtype[Any]
    offset: int
    shape: Shape
    strides: Shape

    def select(self, data: Data) -> Data:
        """The view of the data that holds this leaf. Its last axes are the leaf's."""
        for name in self.path:
            data = data[name]
        given = data
        if data.dtype.kind == "c" and self.shape[-1:] == (2,):
            data = data[..., np.newaxis].view(data.real.dtype)
        where = f"in '{'.'.join(self.path)}' " if self.path else ""
        if data.dtype != self.dtype:
            raise TypeError(f"{where}it takes {self.dtype}, not {given.dtype}")
        if self.shape and data.shape[-len(self.shape) :] != self.shape:
            axes = ", ".join(map(str, self.shape))
            raise ValueError(f"{where}it takes the shape (..., {axes}), not {given.shape}")
        return data


def field_paths(dtype: np.dtype[Any]) -> list[Path]:
    if dtype.base.names is None:
        return [()]
    return [(name, *rest) for name in dtype.base.names for rest in field_paths(dtype.base[name])]


def name_fields(paths: list[Path]) -> str:
    return "the fields " + ", ".join(map(".".join, paths)) if any(paths) else "plain numbers"


def bytes_of(data: Data) -> Data:
    """A view if the data is contiguous, and else a copy."""
    return np.ascontiguousarray(data).reshape(-1).view(np.uint8)


def outline(shape: int | Sequence[int], dtype: DTypeLike) -> Data:
    """Zeros that take the memory of one element."""
    element = np.zeros((), dtype)
    axes = [*map(operator.index, shape if isinstance(shape, Iterable) else [shape])]
    if min(axes, default=0) < 0:
        raise ValueError(f"the shape {shape} has a negative length")
    return np.broadcast_to(element, (*axes, *element.shape))


class Layout(NamedTuple):
    """Elements of one type, each `stride_bytes` after the one before."""

    leaves: tuple[Leaf, ...]
    stride_bytes: int

    def split(self, data: Data) -> tuple[Shape, list[Data]]:
        """Gives the axes of the data that count elements, and its view for each leaf."""
        wanted, given = [leaf.path for leaf in self.leaves], field_paths(data.dtype)
        if set(wanted) != set(given):
            raise TypeError(f"it takes {name_fields(wanted)}, not {name_fields(given)}")
        parts = [leaf.select(data) for leaf in self.leaves]
        outer = parts[0].shape[: parts[0].ndim - len(self.leaves[0].shape)]
        for leaf, part in zip(self.leaves, parts, strict=True):
            if part.shape != outer + leaf.shape or len(outer) > data.ndim:
                field = ".".join(leaf.path)
                raise ValueError(f"in '{field}' it takes the shape {leaf.shape} for each element")
        return outer, parts

    def is_plain(self, dtype: np.dtype[Any], element_shape: Shape) -> bool:
        """Whether a contiguous array of such elements has this layout as it is."""
        element = np.empty(element_shape, dtype)
        start = element.__array_interface__["data"][0]
        return element.nbytes == self.stride_bytes and all(
            part.__array_interface__["data"][0] - start == leaf.offset
            and all(
                length == 1 or given == wanted
                for length, given, wanted in zip(
                    leaf.shape, part.strides, leaf.strides, strict=True
                )
            )
            for leaf, part in zip(self.leaves, self.split(element)[1], strict=True)
        )

    def views(self, raw: Data, outer: Shape) -> Iterator[Data]:
        for leaf in self.leaves if raw.size else ():
            shape, strides = (math.prod(outer), *leaf.shape), (self.stride_bytes, *leaf.strides)
            flat = np.ndarray(shape, leaf.dtype, raw, leaf.offset, strides)
            yield flat.reshape(outer + leaf.shape)

    def pack(self, data: Data) -> Data:
        """Gives the device's bytes, with zeros for padding."""
        outer, parts = self.split(data)
        raw = np.zeros(math.prod(outer) * self.stride_bytes, np.uint8)
        for view, part in zip(self.views(raw, outer), parts, strict=False):
            view[...] = part
        return raw

    def unpack(self, raw: Data, data: Data) -> None:
        outer, parts = self.split(data)
        for view, part in zip(self.views(raw, outer), parts, strict=False):
            part[...] = view


def element_of(type: Type) -> tuple[Type, int]:
    """What a variable of the type is a run of, and the stride."""
    return (type.last, type.stride_bytes) if type.kind == ARRAY else (type, type.size_bytes)


@functools.lru_cache(maxsize=1024)
def fit(type: Type, shape: Shape, dtype: np.dtype[Any]) -> tuple[Layout | None, int]:
    """Checks that such an array suits the type.

    Gives the layout that it needs, or None if its own bytes will do, and its size on the device.
    """
    data = outline(shape, dtype)
    if element_of(type)[0].is_untyped:
        if type.size_bytes and data.nbytes != type.size_bytes:
            raise ValueError(f"it takes {type.size_bytes} bytes, not {data.nbytes}")
        return None, data.nbytes
    if tail := type.tail():
        field = data.dtype
        for name in tail:
            field = field[name] if name in (field.names or ()) else field
        type = type.with_length(field.shape[0] if field.shape else 1)

    element, stride_bytes = element_of(type)
    layout = Layout(tuple(element.leaves()), stride_bytes)
    outer, _ = layout.split(data)
    count, wanted = math.prod(outer), type.length if type.kind == ARRAY else 1
    if wanted and count != wanted:
        raise ValueError(
            f"it takes {wanted} of {element.name}, and the shape {data.shape} has {count}"
        )
    is_plain = layout.is_plain(data.dtype, data.shape[len(outer) :])
    return None if is_plain else layout, count * stride_bytes


def convert(type: Type, value: Any) -> Data:
    """Makes an array for the type from numbers, lists, tuples and dictionaries."""
    if type.kind == STRUCT:
        return convert_struct(type, value)
    if type.kind == SCALAR and type.is_untyped:
        raise TypeError(f"it takes a NumPy value of {type.size_bytes} bytes, not {value!r}")
    dtype = element_of(type)[0].dtype().base
    if dtype.names and isinstance(value, list | tuple):
        return np.array([convert(type.last, item) for item in value], dtype)

    given = np.asarray(value)
    if given.dtype.kind == "c" and type.kind != SCALAR:
        given = np.stack([given.real, given.imag], axis=-1)
    if given.ndim == 0 and type.kind == ARRAY:
        raise TypeError(f"it takes an array, not {value!r:.60}")
    if dtype.kind in "iu" and given.dtype.kind in "biufO":
        given = np.asarray(value, object)  # NumPy would round a mixture of large and negative ones.
        if all(isinstance(item, int | np.integer | np.bool_) for item in given.flat):
            limits = np.iinfo(dtype)
            if not all(limits.min <= int(item) <= limits.max for item in given.flat):
                raise ValueError(f"{value!r:.60} does not fit {dtype}")
            return given.astype(dtype)
    elif dtype.kind == "f" and given.dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            result = given.astype(dtype)
        if (np.isinf(result) != np.isinf(given)).any():
            raise ValueError(f"{value!r:.60} does not fit {dtype}")
        return result
    elif given.dtype == dtype:
        return given
    raise TypeError(f"it takes {dtype}, not {value!r:.60}")


def convert_struct(type: Type, value: Any) -> Data:
    names = [name for name, _, _ in type.members]
    if isinstance(value, tuple) and len(value) == len(names):
        value = dict(zip(getattr(value, "_fields", names), value, strict=True))
    if not isinstance(value, Mapping) or set(value) != set(names):
        raise TypeError(f"it takes a dict or a tuple of {', '.join(names)}, not {value!r:.80}")
    fields = {}
    for name, _, member in type.members:
        try:
            fields[name] = convert(member, value[name])
        except (TypeError, ValueError) as error:
            raise reworded(error, f"in '{name}' ") from None
    result = np.zeros((), [(name, field.dtype, field.shape) for name, field in fields.items()])
    for name, field in fields.items():
        result[name] = field
    return result


def reworded(error: TypeError | ValueError, opening: str) -> Exception:
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{opening}{error}")
