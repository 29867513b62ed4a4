"""The extension's Python side: the array API's protocol for DLPack, in both directions."""

from typing import Any

import _arrays


class Array:
    """A matrix of float32 in offload's memory, which `numpy.from_dlpack` can view."""

    def __init__(self, rows: int, columns: int, value: float) -> None:
        self._handle = _arrays.full(rows, columns, value)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _arrays.location(self._handle)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an Array is shared where it is, and never copied")
        is_versioned = max_version is not None and max_version[0] >= 1
        return _arrays.lend(self._handle, is_versioned, stream is not None, stream or 0)


def _capsule_of(array: Any) -> object:
    try:
        return array.__dlpack__(stream=_arrays.stream(), max_version=(1, 1), copy=False)
    except TypeError:
        return array.__dlpack__(stream=_arrays.stream())


def saxpy(a: float, x: Any, y: Any) -> None:
    """Adds `a * x` to `y` in place. Each is any library's contiguous array of float32."""
    _arrays.saxpy(a, _capsule_of(x), _capsule_of(y))
