"""An exact digest of a kernel and of all that it reaches.

Warp's own hash cuts numbers to 32 bits and leaves out their types. It misses a function or a type that is passed and
not called, a default argument, a user's operator, a global that a local shadows too late, the work of a code
transformer, and some values of ``wp.static``. This resolves every name that the code generator could resolve instead,
and takes the whole of what it finds.
"""

import ast
import builtins
import contextlib
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import warp
from warp._src import codegen, context

from hatch_kernels.core.records import digest
from hatch_kernels.frameworks.patching import Wrapper
from hatch_kernels.frameworks.warp.patching import leaving_no_trace, wrapped
from hatch_kernels.frameworks.warp.syntax import Dotted, Syntax, dotted, longest_names, syntax_of
from hatch_kernels.frameworks.warp.values import OPAQUE, Describer

_OPERATORS = sorted(set(codegen.builtin_operators.values()))


@dataclass
class _Node:
    """One kernel or function, apart from the functions that it reaches."""

    facts: list[str] = field(default_factory=list)
    reached: list[Any] = field(default_factory=list)
    adjoints: list[Any] = field(default_factory=list)
    snippets: list[str] = field(default_factory=list)
    #: Whether it has a static expression whose value only running it can tell.
    dynamic: bool = False
    digest: str = ""

    def __post_init__(self) -> None:
        reached = self.reached

        def reach(function: Any) -> str:
            reached.append(function)
            return "function"

        self.describe = Describer(reach)


class Fingerprints:
    """The digests of kernels at one moment. Globals may change, so an instance must not be kept."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self._nodes: dict[Any, _Node] = {}
        self._structures: dict[Any, tuple[str, bool]] = {}

    def structure(self, kernel: Any) -> str:
        """All of a kernel that can be known without running its static expressions."""
        if kernel not in self._structures:
            self._structures[kernel] = self._graph_digest(self._node(kernel))
        return self._structures[kernel][0]

    def is_dynamic(self, kernel: Any) -> bool:
        """Whether ``structure`` leaves something out."""
        self.structure(kernel)
        return self._structures[kernel][1] and not kernel.is_generic

    def statics(self, kernel: Any) -> str:
        """The rest of a dynamic kernel. This costs as much as generating its code."""
        if (kernel, "statics") not in self._nodes:
            node = self._nodes[kernel, "statics"] = _Node()
            node.digest = digest(repr([node.describe(value) for value in _evaluate_statics(kernel, self.options)]))
        return self._graph_digest(self._nodes[kernel, "statics"])[0]

    def adjoints(self) -> Iterator[Any]:
        """Those of every kernel and function that was met so far."""
        return (adjoint for node in self._nodes.values() for adjoint in node.adjoints)

    def snippets(self) -> Iterator[str]:
        return (snippet for node in self._nodes.values() for snippet in node.snippets)

    def _graph_digest(self, root: _Node) -> tuple[str, bool]:
        """Functions are numbered as they are met, which needs no names and copes with cycles."""
        numbers: dict[Any, int] = {}
        nodes, lines = [root], []
        for node in nodes:
            for function in node.reached:
                if function not in numbers:
                    numbers[function] = len(nodes)
                    nodes.append(self._node(function))
            lines.append(f"{node.digest}{[numbers[function] for function in node.reached]}")
        return digest("".join(lines)), any(node.dynamic for node in nodes)

    def _node(self, owner: Any) -> _Node:
        if owner not in self._nodes:
            node = self._nodes[owner] = _Node()
            if isinstance(owner, context.Kernel):
                node.facts += [owner.key, repr(sorted(owner.options.items()))]
                _add_adjoint(node, owner.adj)
            else:
                _add_function(node, owner)
            node.digest = digest("\0".join(node.facts))
        return self._nodes[owner]


def _add_function(node: _Node, function: Any) -> None:
    # The order of overloads decides between them. A generic function's instances come and go with what was built.
    overloads = [function, *function.user_overloads.values(), *function.user_templates.values()]
    for overload in dict.fromkeys(overloads):
        if overload.generic_parent is not None and overload is not function:
            continue
        snippets = [overload.native_snippet, overload.adj_native_snippet, overload.replay_snippet]
        node.snippets += filter(None, snippets)
        node.facts += [overload.key, repr([*snippets, getattr(overload, "inline_hint", None)])]
        node.facts += [f"{name}={node.describe(value)}" for name, value in overload.defaults.items()]
        node.facts += [node.describe(overload.custom_grad_func), node.describe(overload.custom_replay_func)]
        _add_adjoint(node, overload.adj)


def _add_adjoint(node: _Node, adjoint: Any) -> None:
    facts, describe, syntax = node.facts, node.describe, syntax_of(adjoint)
    scope = _Scope(adjoint, syntax)
    node.adjoints.append(adjoint)
    facts.append(_dump(adjoint.tree, describe) if adjoint.transformers else adjoint.source)
    facts += [f"{name}:{describe(kind)}" for name, kind in adjoint.arg_types.items()]
    facts += [f"{code}={describe(value)}" for code, value in adjoint.resolved_static_expressions.items()]
    meanings = [(name, scope.look_up(name)) for name in syntax.outer_names]
    for name in syntax.local_names:
        if name[0] in syntax.aliases or scope.outside(name[0]) is not None:
            meanings += [(name, value) for value in scope.meanings(name)]
    for name, value in meanings:
        if value is not None and (described := describe(value)) != OPAQUE:
            facts.append(f"{'.'.join(name)}={described}")
    for operator in _OPERATORS:
        function = scope.outside(operator)
        if function is not None and isinstance(function, context.Function) and operator in syntax.operators:
            facts.append(f"{operator}={describe(function)}")
    if adjoint.has_unresolved_static_expressions:
        _add_deferred_statics(node, adjoint, syntax, scope)


def _add_deferred_statics(node: _Node, adjoint: Any, syntax: Syntax, scope: "_Scope") -> None:
    """Most such expressions only index a list of numbers or functions, which then stands for their values."""
    for call in syntax.calls:
        if (callee := dotted(call.func)) and adjoint.is_static_expression(scope.look_up(callee)):
            for name in (name for argument in (*call.args, *call.keywords) for name in longest_names(argument)):
                described = node.describe.plain(scope.look_up(name))
                node.facts.append(f"{name}={described}")
                node.dynamic |= described is None


class _Scope:
    """Resolves names as the code generator does."""

    def __init__(self, adjoint: Any, syntax: Syntax) -> None:
        self._arguments, self._syntax = adjoint.arg_types, syntax
        closure = codegen.get_closure_vars(adjoint.func)
        self.outside: Callable[[str], Any] = (
            adjoint.func.__globals__ | closure if closure else adjoint.func.__globals__
        ).get

    def meanings(self, name: Dotted, followed: tuple[str, ...] = ()) -> list[Any]:
        root, syntax = name[0], self._syntax
        if root not in syntax.assigned:
            value = None if root in self._arguments else self.look_up(name)
            return [] if value is None else [value]
        found = []
        if root not in self._arguments and self.outside(root) is not None and syntax.reads_outside(root):
            found.append(self.look_up(name))
        if len(name) > 1 and root not in followed:
            for alias in syntax.aliases.get(root, ()):
                found += self.meanings(alias + name[1:], (*followed, root))
        return found

    def look_up(self, name: Dotted) -> Any:
        value = self.outside(name[0])
        if value is None:
            value = vars(warp).get(name[0]) or vars(builtins).get(name[0])
        for attribute in name[1:]:
            if value is None:
                break
            try:
                value = getattr(value, attribute, None)
            except Exception:  # A property that fails gives the generator nothing either.
                return None
        return value


def _dump(tree: Any, describe: Describer) -> str:
    """A transformed tree as text. ``ast.dump`` differs between versions of Python, and shows objects' addresses."""
    if isinstance(tree, ast.Constant):
        return describe(tree.value)
    if isinstance(tree, list):
        return f"[{','.join(_dump(item, describe) for item in tree)}]"
    if not isinstance(tree, ast.AST):
        return repr(tree)
    fields = [f"{name}={_dump(value, describe)}" for name, value in ast.iter_fields(tree) if value and name != "ctx"]
    return f"{type(tree).__name__}({','.join(fields)}){describe(getattr(tree, 'warp_func', None))}"


def _evaluate_statics(kernel: Any, options: dict[str, Any]) -> list[Any]:
    """Build the kernel, with no compiler and to no effect, for the values of its static expressions."""
    values: list[Any] = []
    hash_before = kernel.hash

    def evaluate(original: Wrapper, adjoint: Any, node: ast.AST) -> Any:
        result = original(adjoint, node)
        # Functions that an expression defines are found by their own static values, not here: a factory that keeps
        # its results would define them in one build and not in the next.
        if getattr(adjoint, "builder", None) is not None:
            values.append(result[0])
        return result

    unique = {hash_before: kernel}
    hasher = types.SimpleNamespace(unique_kernels=unique, get_unique_kernels=unique.values)
    # A kernel that does not build has no values. Warp reports its error when it is compiled.
    with (
        wrapped(codegen.Adjoint, "evaluate_static_expression", evaluate),
        leaving_no_trace(),
        contextlib.suppress(Exception),
    ):
        context.ModuleBuilder(kernel.module, options | {"output_arch": None}, hasher=hasher)
    return values
