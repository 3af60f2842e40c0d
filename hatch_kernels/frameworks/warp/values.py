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

from hatch_kernels.common.documents import digest

#: Marks each description that leaves out something that the generator could take from the value.
PARTIAL = "\x01"
PURE_BUILTINS = (abs, bool, float, int, len, max, min, range)
#: What tells apart the types that Warp spells as instances.
TYPE_FIELDS = (
    "dtype",
    "ndim",
    "shape",
    "storage",
    "layout",
    "strides",
    "owner",
    "capacity",
    "value_type",
    "types",
)

_MAX_DEPTH = 12
_SCALARS = (int, float, bool, str, types.NoneType)
_NAMED = (types.FunctionType, types.BuiltinFunctionType, typing.TypeVar)
#: The classes of these are known by their names and shapes.
_FIXED_MODULES = (warp_types.__name__, "builtins", "_ctypes")
#: The generator tells Warp's functions of these names from others.
_SPECIAL_FORMS = ("static", "grad", "address_of")
_SHAPE_FIELDS = ("_wp_generic_type_str_", "_wp_constructor_", "_shape_")


class Describer:
    """Turns values into text. A user's function is passed to ``reach``, which gives it a name."""

    partial = PARTIAL
    unknown = f"?{PARTIAL}"
    knows_enums = True
    knows_lists_in_types = True

    def __init__(self, reach: Callable[[Any], str]) -> None:
        self._reach = reach
        #: The structs and the users' vector types that were described.
        self.types: list[Any] = []

    def __call__(self, value: Any, depth: int = 0) -> str:
        """Describe a value. Kernels name thousands, so the commonest are tested for first."""
        kind = type(value)
        if kind in _SCALARS:
            return f"{kind.__name__}:{value!r}"
        if value is warp and kind is types.ModuleType:
            return "warp"
        if kind is types.ModuleType:
            return self.unknown
        if kind in _NAMED:
            return self._named(value)
        if isinstance(value, context.Function):
            if value.func is None:
                return _builtin(value)
            return self._reach(value)
        if isinstance(value, warp_types._ArrayAnnotationBase):
            return f"{value._concrete_cls.__name__}[{self(value.dtype, depth + 1)},{value.ndim}]"
        if kind is warp.array and not value.size:  # The other way to spell those.
            return f"array({self(value.dtype, depth + 1)},{value.ndim})"
        if isinstance(value, type) and value.__module__ in _FIXED_MODULES:
            return _fixed_class(value)
        if depth > _MAX_DEPTH:
            return self.unknown
        depth += 1
        if isinstance(value, type):
            return self._class(value, depth)
        if isinstance(value, codegen.Struct):
            self.types.append(value)
            fields = [f"{name}:{self(field.type, depth)}" for name, field in value.vars.items()]
            return f"struct {value.native_name}({','.join(fields)})"
        if _is_annotation(value):
            fields = [self._field(getattr(value, name, None), depth) for name in TYPE_FIELDS]
            return f"{kind.__name__}[{','.join(fields)}]"
        return self._data(value, depth) or self._other(value, depth)

    def plain(self, value: Any, depth: int = 0) -> str | None:
        """Describe a value whole, or return None if an expression could get more out of it."""
        if depth > _MAX_DEPTH:
            return None
        kind = type(value)
        if kind in (list, tuple, dict):
            if kind is dict:
                value = value.items()
            items = [self.plain(item, depth + 1) for item in value]
            if None in items:
                return None
            return f"{kind.__name__}{items}"
        if kind is np.ndarray and not value.dtype.hasobject:
            return f"ndarray {value.dtype} {value.shape} {digest(value.tobytes())}"
        if any(value is builtin for builtin in PURE_BUILTINS):
            return f"builtin {value.__name__}"
        if self.knows_enums and isinstance(value, enum.Enum) and not warp_types.is_value(value):
            return f"member {kind.__qualname__}.{value.name}={self.plain(value.value, depth + 1)}"
        is_warps = isinstance(value, type) and value.__module__ == warp_types.__name__
        is_data = kind in _SCALARS or warp_types.is_value(value)
        if not (is_warps or is_data or isinstance(value, context.Function)):
            return None
        described = self(value)
        if PARTIAL in described:
            return None
        return described

    def _field(self, value: Any, depth: int) -> str:
        """Describe a part of a type. Warp keeps a tile's strides as a list."""
        if type(value) is list and self.knows_lists_in_types:
            return f"list{self(tuple(value), depth)}"
        return self(value, depth)

    def _named(self, value: Any) -> str:
        """Describe a function by its name, as ``math.sin`` becomes Warp's built-in of that name."""
        name = value.__name__
        is_lookalike = name in _SPECIAL_FORMS and value is not vars(warp).get(name)
        if is_lookalike or any(each.startswith("_wp_") for each in getattr(value, "__dict__", ())):
            return f"named {name}{self.partial}"
        return f"named {name}"

    def _data(self, value: Any, depth: int) -> str | None:
        kind = type(value)
        if isinstance(value, ctypes.Array | ctypes.Structure):
            memory = ctypes.string_at(ctypes.addressof(value), ctypes.sizeof(value))
            return f"{self(kind, depth)}={memory.hex()}"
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
        origin = typing.get_origin(value)
        if origin is not None:
            return f"{self(origin, depth)}[{self(typing.get_args(value), depth)}]"
        return self.unknown

    def _class(self, kind: Any, depth: int) -> str:
        if warp_types.is_native_type(kind):
            return f"native {warp_types.get_type_code(kind)}"
        if not hasattr(kind, "_wp_scalar_type_"):
            if _is_known_by_name(kind):
                return f"class {kind.__name__}"
            return f"class {kind.__name__}{self.partial}"
        self.types.append(kind)
        shape = [getattr(kind, name, None) for name in _SHAPE_FIELDS]
        added = self._added_attributes(kind, depth)
        described = f"{shape} of {self(kind._wp_scalar_type_, depth)} {added}"
        # The generator reads private attributes by itself, and others only if a kernel names them.
        if any(each.startswith("_") and PARTIAL in each for each in added):
            return described + self.partial
        return described

    def _added_attributes(self, kind: type, depth: int) -> list[str]:
        return [f"{name}={self(value, depth)}" for name, value in added_attributes(kind)]


def identify(value: Any, describer: type[Describer] = Describer) -> str:
    """Describe a value for comparing it in this process, where a function is known by address."""
    return describer(lambda function: f"function {id(function)}")(value)


def is_whole(value: Any, describer: type[Describer] = Describer) -> bool:
    """Return whether a value's description holds all that the generator can take from the value."""
    return PARTIAL not in identify(value, describer)


def added_attributes(kind: Any) -> list[tuple[str, Any]]:
    """Return the names and values that the user's classes among a class and its bases define."""
    return [
        (name, value)
        for base in kind.__mro__
        if base.__module__ not in _FIXED_MODULES
        for name, value in vars(base).items()
        if not name.startswith("__") and value is not kind
    ]


def is_warps_type(value: Any) -> bool:
    """Return whether this is one of Warp's classes, or a type that Warp spells as an instance."""
    if isinstance(value, type):
        return value.__module__ in _FIXED_MODULES
    return isinstance(value, warp_types._ArrayAnnotationBase) or _is_annotation(value)


def extended_builtins() -> list[str]:
    """Describe Warp's built-ins that an add-on has overloaded.

    Operators and subscripts reach them without naming them.
    """
    return [
        _builtin(function)
        for function in context.builtin_functions.values()
        if getattr(function, "_has_external_builtin_contract", False)
        and any(overload._external_builtin_contract is None for overload in function.overloads)
    ]


def _builtin(function: Any) -> str:
    contracts = []
    if getattr(function, "_has_external_builtin_contract", False):
        contracts = sorted(repr(each._external_builtin_contract) for each in function.overloads)
    return f"builtin {function.key} {function.namespace}{function.native_func} {contracts}"


def _is_known_by_name(kind: type) -> bool:
    is_theirs = kind.__module__.partition(".")[0] in ("warp", "builtins", "typing", "collections")
    return is_theirs and "<locals>" not in kind.__qualname__


@functools.lru_cache(maxsize=4096)
def _fixed_class(kind: type) -> str:
    return Describer(repr)._class(kind, 0).replace(PARTIAL, "")


def _is_annotation(value: Any) -> bool:
    """Return whether this is a type that is spelled as an instance, as ``wp.tile(float, (4,))`` is.

    An array of data is not one.
    """
    if warp_types.is_array(value):
        return isinstance(value, warp_types.fixedarray) or not getattr(value, "size", 0)
    kinds = (warp_types.tile, warp_types.tile_stack, warp_types.tuple_t, warp_types.Reference)
    return isinstance(value, kinds)
