"""The quicker stand-ins for Warp's functions give what those give."""

import ast
import functools
import inspect
from pathlib import Path

import pytest
import warp as wp
from warp._src import codegen

from hatch_kernels.frameworks.warp import speed


def every_kind(a, b: int, /, c: wp.vec3 = 1, *rest: float, d, e: bool = True, **more) -> None:
    local = a
    print(local)


def as_text(a: "wp.vec3"): ...


@pytest.mark.parametrize(
    "function", [every_kind, as_text, lambda: 0, functools.wraps(every_kind)(lambda *args: 0), Path.glob, Path().glob]
)
def test_arguments(function):
    original = inspect.unwrap(codegen.get_full_arg_spec)
    assert speed.arguments_of(original, function) == original(function)


@pytest.mark.parametrize("kinds", [(ast.Name, ast.Attribute, ast.Call, ast.Assign), (ast.Constant,), (ast.Add,)])
@pytest.mark.parametrize("module", [codegen, inspect, ast])
def test_nodes(module, kinds):
    original, tree = inspect.unwrap(codegen.iter_ast_nodes_of_types), ast.parse(inspect.getsource(module))
    assert list(speed.nodes_of_types(original, tree, *kinds)) == list(original(tree, *kinds)) != []
