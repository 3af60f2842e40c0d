"""Checking arguments against a signature, and turning them into what a kernel takes."""

import ctypes
import numbers
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from hatch_kernels.core.errors import SettingsError
from hatch_kernels.frameworks.files.launch.arrays import Array, as_array
from hatch_kernels.frameworks.files.signature import Parameter, Signature
from hatch_kernels.memref import dtype_named

T = TypeVar("T")

_INTEGER = re.compile(r"(i|int|uint)(\d+)")
_CTYPES = (ctypes.Structure, ctypes.Array, ctypes.Union, ctypes._SimpleCData)


def convert_each(signature: Signature, values: Sequence[Any], convert: Callable[[Parameter, Any], T]) -> list[T]:
    """``convert`` objects with a ``SettingsError`` that goes on from "argument 2"."""
    if len(values) != len(signature.parameters):
        raise SettingsError(f"{signature} takes {len(signature.parameters)} arguments, and got {len(values)}.")
    converted = []
    for place, (parameter, value) in enumerate(zip(signature.parameters, values, strict=True), 1):
        try:
            converted.append(convert(parameter, value))
        except SettingsError as error:
            raise SettingsError(f"Argument {place} of {signature} {error}") from None
    return converted


def for_kernel(signature: Signature, values: Sequence[Any], stream: int | None) -> list[bytes | Array]:
    """Each argument as its bytes, or as an array. ``stream`` is None on the CPU."""

    def convert(parameter: Parameter, value: Any) -> bytes | Array:
        if parameter.kind == "scalar":
            return scalar(parameter, value)
        if parameter.kind == "bytes" and (data := _raw(value)) is not None:
            if len(data) != parameter.size:
                raise SettingsError(f"has {len(data)} bytes, not {parameter.size}.")
            return data
        if parameter.kind == "bytes" and parameter.size != 8:  # One of that size may be a pointer.
            raise SettingsError(f"must be a NumPy scalar, a ctypes value or bytes, not {type(value).__name__}.")
        if value is None:
            return bytes(8)
        array = as_array(value, stream)
        check_elements(parameter, array.dtype, writable=array.writable)
        if not array.contiguous:
            raise SettingsError("is not C-contiguous, and a kernel sees only where an array starts. Pass a copy.")
        return array

    return convert_each(signature, values, convert)


def guess(value: object) -> Parameter:
    """For a native function with no signature: Python's numbers are 64 bits wide, and NumPy's keep their type."""
    if (data := _raw(value)) is not None:
        return Parameter("bytes", size=len(data))
    if isinstance(value, int | float):
        return Parameter("scalar", "i64" if isinstance(value, int) else "float64")
    return Parameter("pointer", written=False)


def check_elements(parameter: Parameter, dtype: str, *, writable: bool) -> None:
    wanted = parameter.dtype
    signless = wanted and re.fullmatch(r"i(\d+)", wanted)
    accepted = [f"int{signless[1]}", f"uint{signless[1]}", *["bool"] * (wanted == "i8")] if signless else [wanted]
    if wanted and dtype not in accepted:
        raise SettingsError(f"has the dtype {dtype}, not {' or '.join(map(str, accepted[:2]))}.")
    if parameter.written and not writable:
        raise SettingsError("is read-only, and the kernel may write to it.")


def scalar(parameter: Parameter, value: Any) -> bytes:
    name = parameter.dtype or ""
    if isinstance(value, np.bool_):
        value = bool(value)
    if name == "bool" or (integer := _INTEGER.fullmatch(name)):
        kind, bits = ("uint", 1) if name == "bool" or not integer else (integer[1], int(integer[2]))
        least, most = 0 if kind == "uint" else -(1 << bits - 1), (1 << bits - (kind == "int")) - 1
        if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
            raise SettingsError(f"must be a whole number from {least} to {most}, not {_shown(value)}.")
        return (int(value) % (1 << bits)).to_bytes(max(bits // 8, 1), sys.byteorder)
    dtype, wanted = dtype_named(name), numbers.Complex if name.startswith("complex") else numbers.Real
    if not isinstance(value, (wanted, dtype.type)):
        raise SettingsError(f"must be a {wanted.__name__.lower()} number, not {_shown(value)}.")
    try:
        return np.array(value, dtype).tobytes()
    except (OverflowError, TypeError):
        raise SettingsError(f"cannot be made a {name}.") from None


class Packed:
    """An array of pointers to values, which is how both CUDA's driver and our CPU code take arguments."""

    def __init__(self, values: Sequence[bytes]) -> None:
        padded = [value + bytes(-len(value) % 16) for value in values]
        self._values = ctypes.create_string_buffer(b"".join(padded))
        self._pointers = (ctypes.c_void_p * len(values))()
        address = ctypes.addressof(self._values)
        for index, value in enumerate(padded):
            self._pointers[index] = address
            address += len(value)
        self.address = ctypes.addressof(self._pointers)


def pointer(address: int) -> bytes:
    return address.to_bytes(8, sys.byteorder)


def on_host(values: Sequence[bytes | Array]) -> Packed:
    return Packed([pointer(each.address) if isinstance(each, Array) else each for each in values])


def _raw(value: object) -> bytes | None:
    if isinstance(value, np.generic):
        return value.tobytes()
    return bytes(value) if isinstance(value, (bytes, *_CTYPES)) else None


def _shown(value: object) -> str:
    return repr(value) if isinstance(value, numbers.Number) else type(value).__name__
