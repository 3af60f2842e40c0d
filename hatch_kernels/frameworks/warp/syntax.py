"""Which names a kernel's or function's text could look up outside itself."""

import ast
import functools
import weakref
from collections.abc import Iterable
from typing import Any

from warp._src import codegen

Dotted = tuple[str, ...]

_known: "weakref.WeakKeyDictionary[ast.AST, Syntax]" = weakref.WeakKeyDictionary()


def syntax_of(adjoint: Any) -> "Syntax":
    """Closures from one factory share a tree, and so share this."""
    found = _known.get(adjoint.tree)
    if found is None:
        # Warp has walked the tree already, for its names, attributes, calls and assignments.
        nodes = adjoint.syntax().reference_nodes if hasattr(adjoint, "syntax") else adjoint.reference_nodes()
        found = _known[adjoint.tree] = Syntax(adjoint.tree.body[0], nodes)
    return found


class Syntax:
    def __init__(self, function: ast.FunctionDef, nodes: Iterable[Any]) -> None:
        self._body = function.body
        self._reads_outside: dict[str, bool] = {}
        names: dict[Dotted, None] = {}
        self.assigned: set[str] = set()
        #: Each local that is bound straight to a name, as in ``m = package.module``.
        self.aliases: dict[str, list[Dotted]] = {}
        self.calls: list[ast.Call] = []
        for node in nodes:
            kind = type(node)
            if kind is ast.Name:
                names[node.id,] = None
                if type(getattr(node, "ctx", None)) is ast.Store:
                    self.assigned.add(node.id)
            elif kind is ast.Attribute:
                names[dotted(node)] = None
            elif kind is ast.Call:
                self.calls.append(node)
            elif kind is ast.Assign:
                self._note_aliases(node.targets[0], node.value)
        arguments = {argument.arg for argument in function.args.args}
        self.local_names = [name for name in names if name and name[0] in self.assigned]
        self.outer_names = [
            name for name in names if name and name[0] not in self.assigned and name[0] not in arguments
        ]

    def _note_aliases(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts, strict=False):
                self._note_aliases(*pair)
        elif isinstance(target, ast.Name) and (name := dotted(value)):
            self.aliases.setdefault(target.id, []).append(name)

    @functools.cached_property
    def operators(self) -> set[str]:
        """The functions that its operators call. A user's function of such a name takes the built-in one's place."""
        nodes = (node for statement in self._body for node in ast.walk(statement))
        used = {type(node.op) for node in nodes if isinstance(node, ast.BinOp | ast.AugAssign)}
        return {name for operator, name in codegen.builtin_operators.items() if operator in used}

    def reads_outside(self, local: str) -> bool:
        """Whether a local may be read before it is set. Warp then takes the global of that name."""
        if local not in self._reads_outside:
            self._reads_outside[local] = _follow(self._body, local) == "read"
        return self._reads_outside[local]


def dotted(node: ast.AST) -> Dotted:
    """``("a", "b")`` for ``a.b``, and nothing for what is not a chain of names."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return (node.id, *reversed(parts)) if isinstance(node, ast.Name) else ()


def longest_names(node: ast.AST) -> list[Dotted]:
    if name := dotted(node):
        return [name]
    return [name for child in ast.iter_child_nodes(node) for name in longest_names(child)]


def _follow(body: list[ast.stmt], name: str) -> str | None:
    """``read`` if some path reads the name first, ``set`` if every path sets it first, else None."""
    for statement in body:
        if isinstance(statement, ast.If):
            branches = {_follow(statement.body, name), _follow(statement.orelse, name)}
            if "read" in branches or _use(statement.test, name):
                return "read"
            outcome = "set" if branches == {"set"} else None
        elif isinstance(statement, ast.For):
            inside = _use(statement.target, name) or _follow(statement.body, name)
            outcome = _use(statement.iter, name) or (inside if inside == "read" else None)
        elif isinstance(statement, ast.While):
            outcome = _use(statement.test, name) or ("read" if _follow(statement.body, name) == "read" else None)
        else:
            outcome = _use(statement, name)
        if outcome:
            return outcome
    return None


def _use(node: ast.AST, name: str) -> str | None:
    uses = [each for each in ast.walk(node) if isinstance(each, ast.Name) and each.id == name]
    if not uses:
        return None
    only_set = all(type(getattr(each, "ctx", None)) is ast.Store for each in uses)
    return "set" if only_set and not isinstance(node, ast.AugAssign) else "read"
