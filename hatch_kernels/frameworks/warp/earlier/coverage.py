"""Holding the first scheme's fingerprints against what the code generator really reads."""

import ast
import enum
import functools
import linecache
import math
import types
from collections import Counter
from collections.abc import Iterator
from typing import Any

import warp
from warp._src import codegen

from hatch_kernels.frameworks.warp import values
from hatch_kernels.frameworks.warp.coverage import Coverage
from hatch_kernels.frameworks.warp.observing import Static
from hatch_kernels.frameworks.warp.scope import Scope
from hatch_kernels.frameworks.warp.syntax import Dotted, argument_names


class _Marker(values.Describer):
    """Marks what the first scheme left out of a value."""

    knows_lists_in_types = False


class EarlierCoverage(Coverage):
    """Finds the reads that the first scheme's fingerprints lack."""

    marker = _Marker

    def _gaps(self) -> Iterator[str]:
        # A factory in a static expression makes new functions at each build, which go by digests.
        for reads in self.observer.reads.values():
            self.prints.of_values([static.value for static in reads.statics])
        scopes = [scope for node in self.prints.nodes() for scope in node.scopes]
        has_statics = any(scope.static_names for scope in scopes)
        if has_statics and getattr(warp.config, "legacy_scalar_return_types", False):
            yield "warp.config.legacy_scalar_return_types"
        yield from super()._gaps()

    def _is_defined_whole(self, scope: Scope) -> bool:
        """Describe the values again, as the scheme left no mark of a partial description."""
        present = Scope(scope.adjoint, self.marker(repr), set())
        if values.PARTIAL in "".join(present.own_facts()):
            return False
        function = scope.adjoint.func
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return all(map(self._is_whole, defaults)) and not _may_have_lost_a_static(present)

    def _gaps_in_instance(self, scope: Scope, instance: Any) -> Iterator[str]:
        """Check a generic function's instance, whose static expressions ran again when it was made.

        The key holds the values that they had when the template was defined. A build may have set
        a global in between, and left no sign of it. What a closure holds, functions, the members
        of enums and constants that their module sets once are taken not to have changed.
        """
        written = _as_written(scope)
        described = {*scope.names(), *scope.static_names}
        for call in written.static_calls():
            for name in argument_names(call):
                if name in described or written.syntax.is_local(name) or _is_settled(written, name):
                    continue
                yield f"{'.'.join(name)}, in a static expression in {instance.fun_name}"
        held = scope.adjoint.resolved_static_expressions
        for code, value in instance.resolved_static_expressions.items():
            if code in held:
                is_held = self._are_equal([value], [held[code]])
            else:  # The template lacks it, so it needs an argument's type.
                is_held = not scope.dynamic
            if not is_held:
                yield f"a static expression in {instance.fun_name}"

    def _covers_static(self, scope: Scope, static: Static) -> bool:
        if scope.dynamic:  # The key holds every value.
            return self._is_whole(static.value)
        return super()._covers_static(scope, static)


def _as_written(scope: Scope) -> Scope:
    """Return the scope of the same function, with its static expressions still in its text."""
    return Scope(scope.adjoint, scope.describe, set(), is_template=True)


def _may_have_lost_a_static(scope: Scope) -> bool:
    """Return whether a static expression that runs the user's code stands twice.

    The key holds the last value alone.
    """
    if scope.adjoint.transformers or not scope.repeats_a_call():
        return False
    written = _as_written(scope)
    texts = [ast.unparse(call) for call in written.static_calls() if not written.is_pure(call)]
    return len(set(texts)) < len(texts)


def _is_settled(scope: Scope, name: Dotted) -> bool:
    """Return whether a name is taken to have kept its value since a function was defined."""
    root = scope.outside(name[0])
    value = scope.look_up_in_python(name)
    code = scope.adjoint.func.__code__
    if root is None or root is warp or root is math or name[0] in code.co_freevars:
        return True
    if isinstance(value, enum.Enum | types.FunctionType):
        return True
    if len(name) > 1 or type(value) not in (bool, int, float, str, tuple):
        return False
    module_source = "".join(linecache.getlines(code.co_filename))
    return _assignments_in(module_source)[name[0]] <= 1


@functools.lru_cache(maxsize=4)
def _assignments_in(source: str) -> Counter[str]:
    names = codegen.iter_ast_nodes_of_types(ast.parse(source), ast.Name)
    return Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
