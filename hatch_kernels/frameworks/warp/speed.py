"""Taking work out of Warp's start that changes nothing that it does."""

import ast
import functools
import inspect
import types
from collections.abc import Iterator
from typing import Any

from warp._src import codegen, context

from hatch_kernels.frameworks.patching import Wrapper, wrap
from hatch_kernels.runtime import collector

_LEAF_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment"}


def install() -> None:
    for name, quicker in (("get_full_arg_spec", arguments_of), ("iter_ast_nodes_of_types", nodes_of_types)):
        if hasattr(codegen, name):
            wrap(codegen, name, quicker)
    wrap(context.Module, "register_kernel", _register)
    wrap(context.Module, "register_function", _register)


def _register(original: Wrapper, *args: Any, **kwargs: Any) -> None:
    original(*args, **kwargs)
    collector.skip_new_objects_if_starting()


def arguments_of(original: Wrapper, function: Any) -> Any:
    """A plain function's code says all that ``inspect`` would work out. Annotations that are text are left to Warp."""
    is_plain = type(function) is types.FunctionType and not vars(function)
    if not is_plain or any(isinstance(each, str) for each in function.__annotations__.values()):
        return original(function)
    (names, rest, keywords), count = inspect.getargs(function.__code__), function.__code__.co_argcount
    defaults, keyword_defaults = function.__defaults__ or None, dict(function.__kwdefaults__ or {}) or None
    annotations = dict(function.__annotations__)
    return inspect.FullArgSpec(names[:count], rest, keywords, defaults, names[count:], keyword_defaults, annotations)


def nodes_of_types(original: Wrapper, root: ast.AST, *kinds: type) -> Iterator[Any]:
    """Warp's breadth-first search of a tree, without the half of its nodes that are operators and contexts."""
    if not all(issubclass(kind, ast.expr | ast.stmt) for kind in kinds):
        return iter(list(original(root, *kinds)))
    nodes: list[Any] = [root]  # Also what is no node, such as None: that costs less than a test.
    for node in nodes:
        for name in _branches(node.__class__):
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
