"""Taking work out of Warp's start that changes nothing that it does."""

import ast
import functools
from collections.abc import Iterator
from typing import Any

from warp._src import codegen, context

from hatch_kernels.frameworks.patching import Wrapper, wrap
from hatch_kernels.runtime import collector

_LEAF_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment"}


def install() -> None:
    if hasattr(codegen, "iter_ast_nodes_of_types"):
        wrap(codegen, "iter_ast_nodes_of_types", nodes_of_types)
    wrap(context.Module, "register_kernel", _register)
    wrap(context.Module, "register_function", _register)


def _register(original: Wrapper, *args: Any, **kwargs: Any) -> None:
    original(*args, **kwargs)
    collector.skip_new_objects_if_starting()


def nodes_of_types(original: Wrapper, root: ast.AST, *kinds: type) -> Iterator[Any]:
    """Warp's breadth-first search of a tree, without the half of its nodes that are operators and contexts."""
    if not all(issubclass(kind, ast.expr | ast.stmt) for kind in kinds):
        return iter(original(root, *kinds))
    nodes: list[Any] = [root]  # Also what is no node, such as None: that costs less than a test.
    for node in nodes:
        for name in _branches(type(node)):
            if type(child := getattr(node, name, None)) is list:
                nodes += child
            else:
                nodes.append(child)
    return iter([node for node in nodes if type(node) in kinds])


@functools.cache
def _branches(kind: type) -> tuple[str, ...]:
    """The fields that can lead to a statement or an expression."""
    fields = kind._fields if issubclass(kind, ast.AST) and kind is not ast.Constant else ()
    return tuple(name for name in fields if name not in _LEAF_FIELDS)
