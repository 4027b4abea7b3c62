"""Arrays in a device's memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core, _device
from ._device import Device
from ._layout import Data, Layout, Shape, bytes_of, outline

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

BINDING_ALIGN, UNIFORM_ALIGN = 16, 64


class Array:
    """A contiguous array on a device, from `keel.array`, `keel.zeros` or a kernel's own."""

    __slots__ = ("__weakref__", "_device", "_dtype", "_form", "_layout", "_shape", "_span")

    def __init__(
        self,
        device: Device,
        span: _core.Span,
        shape: Shape,
        dtype: np.dtype[Any],
        layout: Layout | None,
    ) -> None:
        self._device, self._span, self._shape, self._dtype = device, span, shape, dtype
        self._layout = layout  # Only if the bytes are not those of a NumPy array.
        # All that decides whether a parameter takes it.
        self._form = (device, shape, dtype, layout, span[1] % UNIFORM_ALIGN)

    @property
    def device(self) -> Device:
        return self._device

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """On the device, with any padding."""
        return self._span[2]

    @property
    def address(self) -> int:
        """For a pointer within a struct or a buffer. It is valid while the array lives."""
        return _core.take_address(self._span[0]) + self._span[1]

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array with no axes has no length")
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<keel.Array {self._shape} of {self._dtype} on {self._device.id}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a keel.Array cannot be pickled or copied in this way; use .numpy()")

    def __getitem__(self, rows: slice) -> Array:
        """A view of a run of the first axis."""
        if not isinstance(rows, slice):
            raise TypeError(f"a keel.Array takes one slice, not {rows!r}; index .numpy() instead")
        start, stop, step = rows.indices(len(self))
        if step != 1:
            raise ValueError(f"a slice must be contiguous, and this has the step {step}")
        buffer, offset, size = self._span
        row_bytes, count = size // max(len(self), 1), max(stop - start, 0)
        if self._layout and count != len(self) and row_bytes % self._layout.stride_bytes:
            raise ValueError("a slice cannot divide a padded element")
        span = (buffer, offset + start * row_bytes, count * row_bytes)
        return Array(self._device, span, (count, *self._shape[1:]), self._dtype, self._layout)

    def __setitem__(self, rows: slice, value: Array | ArrayLike) -> None:
        """Copies an array of the same shape, or whatever NumPy would assign."""
        view = self if isinstance(rows, slice) and rows == slice(None) else self[rows]
        if isinstance(value, Array) and value._form[:4] == view._form[:4]:
            copy(view._device._handle, view, value)
            return
        data = np.asarray(value) if isinstance(value, Array) else value
        if not (isinstance(data, np.ndarray) and (data.shape, data.dtype) == view._form[1:3]):
            given, data = data, np.zeros(view._shape, view._dtype)
            data[...] = given
        view._device.wait()
        view._write(data)

    def numpy(self) -> np.ndarray[Any, np.dtype[Any]]:
        """Waits for the device's work, and gives a copy."""
        data = np.zeros(self._shape, self._dtype)
        self._read_into(data)
        return data

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Data:
        if copy is False:
            raise ValueError("a keel.Array reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def to(self, device: str | Device) -> Array:
        """A copy on another device, or the array itself if it is there."""
        target = _device.device(device)
        return self if target is self._device else upload(target, self.numpy(), self._layout)

    def sum(self, axis: None = None, out: None = None) -> Any:  # np.sum passes those two.
        """Adds all its numbers in an order that only their count decides. Gives a NumPy scalar."""
        from ._reduce import reduce

        if axis is not None or out is not None:
            raise ValueError("a keel.Array sums only all its numbers; use a.numpy().sum")
        return reduce(self, None)

    def dot(self, other: Array) -> Any:
        """The `sum` of the products with an array of the same shape. Nothing is conjugated."""
        from ._reduce import reduce

        require_alike(self, other)
        return reduce(self, other)

    def _write(self, data: Data) -> None:
        raw = self._layout.pack(data) if self._layout else bytes_of(data)
        _core.write(self._span[0], self._span[1], raw)

    def _read_into(self, data: Data) -> None:
        is_direct = not self._layout and data.flags.c_contiguous
        raw = bytes_of(data) if is_direct else np.empty(self.nbytes, np.uint8)
        self._device.wait()
        _core.read(self._span[0], self._span[1], raw)
        if self._layout:
            self._layout.unpack(raw, data)
        elif not is_direct:
            data[...] = raw.view(self._dtype).reshape(self._shape)

    def _blank(self) -> Array:
        """Another like it, with undefined contents."""
        span = allocate(self._device, self.nbytes)
        return Array(self._device, span, self._shape, self._dtype, self._layout)


def allocate(device: Device, size_bytes: int) -> _core.Span:
    """The buffer has room for whole words, and is never empty."""
    room_bytes = (size_bytes // BINDING_ALIGN + 1) * BINDING_ALIGN
    return _core.create_buffer(device._handle, room_bytes), 0, size_bytes


def allocate_zeros(device: Device, size_bytes: int) -> _core.Span:
    span = allocate(device, size_bytes)
    _core.zero(device._handle, (span[0], 0, size_bytes + -size_bytes % 4))
    return span


def require_storable(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject or dtype.kind not in "biufcV" or not dtype.itemsize:
        raise TypeError(f"a device holds numbers and structs of them, not {dtype}")
    if not dtype.isnative:
        raise TypeError(f"{dtype} has the other byte order; convert it with astype")


def require_alike(array: Array, other: Array) -> None:
    if not isinstance(other, Array):
        raise TypeError(f"{array} needs another keel.Array, not a {type(other).__name__}")
    if array._form[:4] != other._form[:4]:
        kind = TypeError if array.dtype != other.dtype else ValueError
        raise kind(f"{array} and {other} need the same device, shape, dtype and padding")


def upload(device: Device, data: Data, layout: Layout | None) -> Array:
    require_storable(data.dtype)
    raw = layout.pack(data) if layout else bytes_of(data)
    span = allocate(device, raw.size)
    _core.write(span[0], 0, raw)
    return Array(device, span, data.shape, data.dtype, layout)


def copy(target: _core.Handle, to: Array, source: Array) -> None:
    """Goes by way of a third array if the two overlap."""
    if to._span[0] is source._span[0] and abs(to._span[1] - source._span[1]) < source.nbytes:
        between = source._blank()
        _core.copy(target, between._span, source._span)
        source = between
    _core.copy(target, to._span, source._span)


def array(
    data: Array | ArrayLike, dtype: DTypeLike | None = None, *, device: str | Device = "auto"
) -> Array:
    """Copies the data to a device. Its shape and dtype are those of `numpy.asarray`."""
    return upload(_device.device(device), np.asarray(data, dtype), None)


def zeros(
    shape: int | Sequence[int], dtype: DTypeLike = np.float32, *, device: str | Device = "auto"
) -> Array:
    """An array of zeros on a device. Unlike NumPy's, it is of float32 by default."""
    data, target = outline(shape, dtype), _device.device(device)
    require_storable(data.dtype)
    return Array(target, allocate_zeros(target, data.nbytes), data.shape, data.dtype, None)
