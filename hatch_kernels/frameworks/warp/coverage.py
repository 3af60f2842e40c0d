"""Holding fingerprints against what the code generator really reads.

If every read of a generation is one that the fingerprint describes whole, then any program with
the same fingerprint gives the generator the same answers, one after another, and so gets the same
code. A read that is not known to be described is a gap.
"""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import warp
from warp._src import codegen, context
from warp._src import types as warp_types

from hatch_kernels.frameworks.warp import values
from hatch_kernels.frameworks.warp.fingerprint import Fingerprints
from hatch_kernels.frameworks.warp.generating import built
from hatch_kernels.frameworks.warp.observing import Observer, Read, Reads, Static
from hatch_kernels.frameworks.warp.scope import Scope
from hatch_kernels.frameworks.warp.syntax import Dotted, argument_names

#: The first two change only what is logged, and the last is in every fingerprint.
_KNOWN_SETTINGS = {"log_level", "verbose_warnings", "legacy_scalar_return_types"}
#: The attributes of Warp's types that follow from their descriptions.
_TYPE_ATTRIBUTES = {
    *values.TYPE_FIELDS,
    "_length_",
    "_shape_",
    "_wp_scalar_type_",
    "_wp_row_type_",
    "_wp_col_type_",
}
_CALLBACKS = ("value_func", "dispatch_func", "lto_dispatch_func", "initializer_list_func")


class Coverage:
    """Builds some kernels of one module, and finds the reads that their fingerprints lack."""

    #: Marks what those fingerprints leave out of a value.
    marker = values.Describer

    def __init__(self, prints: Fingerprints, kernels: Sequence[Any]) -> None:
        self.prints = prints
        self.kernels = kernels
        self.observer = Observer()
        self._partial: set[Scope] = set()
        #: The addresses of the types that are described.
        self._types: set[int] = set()

    def first_gap(self) -> str | None:
        """Return the name of something that was read and is not described, or None."""
        if not self.kernels:
            return None
        try:
            with self.observer.watching(), built(self.kernels, self.prints.options):
                pass
        except Exception:  # Warp reports the kernel's error when it is compiled.
            return "code that does not build"
        return next(self._gaps(), None)

    def _gaps(self) -> Iterator[str]:
        for name in self.observer.settings - _KNOWN_SETTINGS:
            yield f"warp.config.{name}"
        scopes = self._describe_all()
        templates = {(adjoint.func, adjoint.source): scope for adjoint, scope in scopes.items()}
        for adjoint, reads in list(self.observer.reads.items()):
            scope = scopes.get(adjoint) or templates.get((adjoint.func, adjoint.source))
            if scope is None:
                yield f"the function {adjoint.fun_name}"
                continue
            if not self._is_defined_whole(scope):
                yield f"a value in the definition of {adjoint.fun_name}"
            if adjoint is not scope.adjoint and "static" in adjoint.source:
                yield from self._gaps_in_instance(scope, adjoint)
            for gap in self._gaps_in(scope, reads):
                yield f"{gap}, in {adjoint.fun_name}"

    def _describe_all(self) -> dict[Any, Scope]:
        """Take the fingerprints of all that was built, and return their scopes by adjoint."""
        for kernel in self.kernels:
            self.prints.structure(kernel)
        # A factory gives each instance of a template new functions, which go by their digests.
        for adjoint in list(self.observer.reads):
            self.prints.of_values(list(adjoint.resolved_static_expressions.values()))
        nodes = self.prints.nodes()
        self._partial = {scope for node in nodes for scope in node.partial}
        self._types = {id(kind) for node in nodes for kind in node.describe.types}
        return {scope.adjoint: scope for node in nodes for scope in node.scopes}

    def _is_defined_whole(self, scope: Scope) -> bool:
        return scope not in self._partial

    def _gaps_in_instance(self, scope: Scope, instance: Any) -> Iterator[str]:
        """Check a generic function's instance, whose static expressions may have run long ago."""
        if scope.dynamic:
            yield f"a static expression in {instance.fun_name}"
        twin, reads = self.observer.parse_again(instance, scope.syntax.attributes)
        yield from self._gaps_in(scope, reads)
        then = list(instance.resolved_static_expressions.items())
        now = list(twin.resolved_static_expressions.items())
        if not self._are_equal(then, now):
            yield f"an earlier value of a static expression in {instance.fun_name}"

    def _gaps_in(self, scope: Scope, reads: Reads) -> Iterator[str]:
        described = set(scope.names())
        for read in reads.distinct_names():
            if read.name in described:
                is_covered = self._covers_name(scope, read)
            else:
                is_covered = self._covers_attribute(read)
            if not is_covered:
                yield ".".join(read.name) or f"the attribute {read.attribute}"
        for name, function in reads.operators.items():
            if isinstance(function, context.Function) and name not in scope.syntax.operators:
                yield f"the operator {name}"
        for static in reads.statics:
            if not self._covers_static(scope, static):
                yield "a static expression"
        for function in reads.builtins:
            if _runs_users_code(function):
                yield f"the built-in {function.key}"

    def _covers_name(self, scope: Scope, read: Read) -> bool:
        value = read.value
        expected = scope.look_up(read.name)
        if value is not expected and values.identify(value) != values.identify(expected):
            return False
        # The generator then goes by the owner, or by the name alone, as for `wp.tid`.
        if value is None:
            return read.owner is None or read.owner is warp
        if self._is_whole(value):
            return True
        return read.name not in scope.syntax.whole_names and not warp_types.is_value(value)

    def _covers_attribute(self, read: Read) -> bool:
        """Return whether a read with no described name gives a part of what is described."""
        owner = read.owner
        attribute = read.attribute
        if not attribute:
            return False
        # Where the user's text asks for an attribute that is not there, nothing builds.
        if read.value is None:
            return True
        if isinstance(owner, type) and id(owner) in self._types:
            added = dict(reversed(values.added_attributes(owner)))
            if attribute in added:
                return added[attribute] is read.value and self._is_whole(read.value)
            return attribute in _TYPE_ATTRIBUTES
        if values.is_warps_type(owner):
            return attribute in _TYPE_ATTRIBUTES
        if isinstance(owner, codegen.StructInstance):
            return attribute in owner._cls.vars
        if isinstance(owner, ctypes.Structure):
            return attribute in [field[0] for field in owner._fields_]
        return type(owner) in warp_types.scalar_and_bool_types and attribute == "value"

    def _is_whole(self, value: Any) -> bool:
        return values.is_whole(value, self.marker)

    def _are_equal(self, first: list[Any], second: list[Any]) -> bool:
        return self.prints.of_values(first) == self.prints.of_values(second)

    def _covers_static(self, scope: Scope, static: Static) -> bool:
        place = (static.call.lineno, static.call.col_offset)
        if place in scope.static_values:
            expected = scope.static_values[place]
            return self._is_whole(static.value) and self._are_equal([static.value], [expected])
        if not scope.is_pure(static.call):
            return False
        names = argument_names(static.call)
        return all(_covers_name_in_static(scope, static, name) for name in names)


def _covers_name_in_static(scope: Scope, static: Static, name: Dotted) -> bool:
    if name in scope.static_names or static.symbols.get(name[0]):
        return True
    # A variable serves as the argument of `len`. If that fails, Warp takes the global of its name.
    is_variable = name[0] in static.symbols
    return is_variable and scope.outside(name[0]) is None and static.value is not None


def _runs_users_code(builtin: Any) -> bool:
    """Return whether a built-in was added with Python callbacks, which may read anything."""
    homes = {getattr(getattr(builtin, name), "__module__", None) or "warp" for name in _CALLBACKS}
    return any(home.partition(".")[0] not in ("warp", "functools") for home in homes)
