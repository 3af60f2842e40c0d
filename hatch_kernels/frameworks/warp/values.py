"""Describing a Python value by all that Warp's code generator could take from it."""

import ctypes
import enum
import functools
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
import warp
from warp._src import codegen, context
from warp._src import types as warp_types

from hatch_kernels.core.records import digest

#: What cannot reach generated code, except through a ``wp.static`` expression.
OPAQUE = "?"

_MAX_DEPTH = 12
# Nobody adds to the classes of these.
_FIXED_MODULES = (warp_types.__name__, "builtins", "_ctypes")
_NAMED = (types.FunctionType, types.BuiltinFunctionType, typing.TypeVar)
_PURE_BUILTINS = (abs, bool, float, int, len, max, min, range)
_TYPE_FIELDS = ("dtype", "ndim", "shape", "storage", "layout", "strides", "owner", "capacity", "value_type", "types")


class Describer:
    """A user's function is not described here. It is passed to ``reach``, which gives it a name."""

    def __init__(self, reach: Callable[[Any], str]) -> None:
        self._reach = reach

    def __call__(self, value: Any, depth: int = 0) -> str:
        kind = type(value)
        if kind in (int, float, bool, str, types.NoneType):
            return f"{kind.__name__}:{value!r}"
        if kind is types.ModuleType:
            return "warp" if value is warp else OPAQUE
        if kind in _NAMED:
            return f"named {value.__name__}"  # A call of `math.sin` becomes Warp's built-in of that name.
        if isinstance(value, context.Function):
            return _builtin(value) if value.func is None else self._reach(value)
        if isinstance(value, warp_types._ArrayAnnotationBase):  # Kernels have dozens, so the commonest go quickly.
            return f"{value._concrete_cls.__name__}[{self(value.dtype, depth + 1)},{value.ndim}]"
        if kind is warp.array and not value.size:  # The other way to spell those.
            return f"array({self(value.dtype, depth + 1)},{value.ndim})"
        if isinstance(value, type) and value.__module__ in _FIXED_MODULES:
            return _fixed_class(value)
        if depth > _MAX_DEPTH:
            return OPAQUE
        depth += 1
        if isinstance(value, type):
            return self._class(value, depth)
        if isinstance(value, codegen.Struct):
            fields = ",".join(f"{name}:{self(field.type, depth)}" for name, field in value.vars.items())
            return f"struct {value.native_name}({fields})"
        if _is_annotation(value):
            fields = ",".join(self(getattr(value, name, None), depth) for name in _TYPE_FIELDS)
            return f"{kind.__name__}[{fields}]"
        return self._data(value, depth) or self._other(value, depth)

    def _data(self, value: Any, depth: int) -> str | None:
        kind = type(value)
        if isinstance(value, ctypes.Array | ctypes.Structure):
            return f"{self(kind, depth)}={ctypes.string_at(ctypes.addressof(value), ctypes.sizeof(value)).hex()}"
        if kind in warp_types.scalar_and_bool_types or isinstance(value, enum.Enum):
            return f"{kind.__name__}({self(value.value, depth)})"
        for base in (int, float, str):
            if isinstance(value, base):
                return f"{kind.__name__}:{base.__repr__(value)}:{value}"
        if isinstance(value, codegen.StructInstance):
            fields = ",".join(self(getattr(value, name), depth) for name in value._cls.vars)
            return f"{self(value._cls, depth)}=({fields})"
        if isinstance(value, tuple):
            return f"({','.join(self(item, depth) for item in value)})"
        return None

    def _other(self, value: Any, depth: int) -> str:
        if isinstance(value, context.GradWrapper):
            return f"grad({self(value.func, depth)})"
        if (origin := typing.get_origin(value)) is not None:
            return f"{self(origin, depth)}[{self(typing.get_args(value), depth)}]"
        return OPAQUE

    def _class(self, kind: Any, depth: int) -> str:
        if warp_types.is_native_type(kind):
            return f"native {warp_types.get_type_code(kind)}"
        if not hasattr(kind, "_wp_scalar_type_"):
            return f"class {kind.__name__}"
        shape = [getattr(kind, name, None) for name in ("_wp_generic_type_str_", "_wp_constructor_", "_shape_")]
        # Kernels reach what a user's subclass adds through `type(x).NAME`.
        added = [
            f"{name}={described}"
            for base in kind.__mro__
            if base.__module__ not in _FIXED_MODULES
            for name, value in vars(base).items()
            if not name.startswith("__") and value is not kind and (described := self(value, depth)) != OPAQUE
        ]
        return f"{shape} of {self(kind._wp_scalar_type_, depth)} {added}"

    def plain(self, value: Any, depth: int = 0) -> str | None:
        """Describe a value whole, if no expression can get more out of it than is described. Otherwise None."""
        if depth > _MAX_DEPTH:
            return None
        if type(value) in (list, tuple, dict):
            items = [self.plain(item, depth + 1) for item in (value.items() if type(value) is dict else value)]
            return None if None in items else f"{type(value).__name__}{items}"
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return f"ndarray {value.dtype} {value.shape} {digest(value.tobytes())}"
        if any(value is builtin for builtin in _PURE_BUILTINS):
            return f"builtin {value.__name__}"
        is_warps = isinstance(value, type) and value.__module__ == warp_types.__name__
        is_data = type(value) in (int, float, bool, str, types.NoneType) or warp_types.is_value(value)
        return self(value) if is_warps or is_data or isinstance(value, context.Function) else None


@functools.lru_cache(maxsize=4096)
def _fixed_class(kind: type) -> str:
    return Describer(repr)._class(kind, 0)


def extended_builtins() -> list[str]:
    """Warp's built-ins that an add-on has overloaded. Operators and subscripts reach them without naming them."""
    return [
        _builtin(function)
        for function in context.builtin_functions.values()
        if getattr(function, "_has_external_builtin_contract", False)
        and any(overload._external_builtin_contract is None for overload in function.overloads)
    ]


def _builtin(function: Any) -> str:
    contracts = []
    if getattr(function, "_has_external_builtin_contract", False):
        contracts = sorted(repr(overload._external_builtin_contract) for overload in function.overloads)
    return f"builtin {function.key} {function.namespace}{function.native_func} {contracts}"


def _is_annotation(value: Any) -> bool:
    """Warp spells some types as instances, such as ``wp.tile(float, (4,))``. An array of data is not one."""
    if warp_types.is_array(value):
        return isinstance(value, warp_types.fixedarray) or not getattr(value, "size", 0)
    return isinstance(value, warp_types.tile | warp_types.tile_stack | warp_types.tuple_t | warp_types.Reference)
