"""Putting off the parsing of a function until something needs its tree.

A library defines many more functions than a program launches. Warp parses each as it is defined,
and searches it for the modules that it depends on, which matters only to a reload. Here a
function's text is still read at its definition. One that may have a static expression, which
runs then, is left to Warp, as is any whose text looks unusual.
"""

import ast
import functools
import inspect
import linecache
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

from warp._src import codegen, context

from hatch_kernels.adapter import guard, replace
from hatch_kernels.common import collector
from hatch_kernels.common.notices import warn_of_fault
from hatch_kernels.common.patching import Wrapper, missing_seam
from hatch_kernels.frameworks.warp import seams

#: What an adjoint has from its function's text. Reading any of them parses that.
_FROM_TEXT = ("tree", "source", "source_lines", "fun_lineno", "_shared_source")
#: The attribute that ``Adjoint.__init__`` sets last.
_LAST = "_syntax"

_Update = Callable[[Any], None]

#: The adjoints whose dependencies have not been searched for, with the modules that hold them.
_unsearched: "weakref.WeakKeyDictionary[Any, list[weakref.ref[Any]]]" = weakref.WeakKeyDictionary()
_thread = threading.local()


def install() -> None:
    """Put that work off from now on, if this release has the seams for it."""
    if missing_seam("warp", seams.FOR_DEFERRING):
        return
    if _LAST not in inspect.unwrap(codegen.Adjoint.__init__).__code__.co_names:
        return
    for name in _FROM_TEXT:
        replace(codegen.Adjoint, name, _Attribute(name, _parse_if_defined, _let_warp_parse))
    for name in ("references", "dependents"):
        replace(context.Module, name, _Attribute(name, _search_all, _search_all))
    guard(codegen.Adjoint, "__init__", _define)
    guard(codegen.Adjoint, "get_references", _hash)
    guard(context.Module, "_find_references", _search_later)
    guard(context.Module, "_detach_references", _without_searching)


class _Attribute:
    """An instance's own attribute, which is brought up to date before it is read.

    ``recover`` takes the place of ``update`` if that fails.
    """

    def __init__(self, name: str, update: _Update, recover: _Update) -> None:
        self._name = name
        self._update = update
        self._recover = recover

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        try:
            self._update(instance)
        except Exception as error:
            warn_of_fault(error)
            self._recover(instance)
        try:
            return vars(instance)[self._name]
        except KeyError:
            raise AttributeError(self._name) from None

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self._name] = value


class _Unparsed:
    """Stands for a tree while its adjoint is made, which reads only the function's name."""

    def __init__(self, code: types.CodeType, source: str) -> None:
        self.body = [types.SimpleNamespace(name=code.co_name)]
        self._source = source
        self._line = code.co_firstlineno
        # The file may have changed by the time that it is parsed.
        self._file = linecache.getlines(code.co_filename)

    @functools.cached_property
    def parsed(self) -> tuple[str, ast.Module]:
        """The function's text and its tree, as Warp would have found them at its definition."""
        try:
            return self._source, ast.parse(self._source)
        except SyntaxError:  # Warp's guess at its last line fell short.
            lines = inspect.getblock(self._file[self._line - 1 :])
            source = codegen.textwrap.dedent("".join(lines))
            return source, ast.parse(source)

    def __reduce__(self) -> Any:
        return self.parsed[1].__reduce__()


def _define(original: Wrapper, adjoint: Any, function: Any, *args: Any, **kwargs: Any) -> None:
    is_plain = type(function) is types.FunctionType and not hasattr(function, "__wrapped__")
    if is_plain and not kwargs.get("transformers") and kwargs.get("source") is None:
        _share_unparsed(function.__code__)
    original(adjoint, function, *args, **kwargs)


def _share_unparsed(code: types.CodeType) -> None:
    """Give Warp a function's text as one that it has met before, so that it parses nothing."""
    if codegen._shared_source_for_code(code) or collector.has_found_garbage():
        return
    found = codegen.Adjoint._try_extract_function_source(code)
    if found is None or "static" in found[0]:
        return
    source = codegen.textwrap.dedent(found[0])
    if _is_usual(source, code.co_name):
        shared = codegen._SharedFunctionSource(source, found[1], _Unparsed(code, source))
        codegen._store_shared_source(code, shared)


def _is_usual(source: str, name: str) -> bool:
    """Return whether a text starts with the function of this name, and ends in no string."""
    before, found, _ = f"\n{source}".partition("\ndef ")
    is_the_function = bool(found) and source.startswith(f"def {name}(", len(before))
    has_whole_strings = source.count('"""') % 2 == 0 and source.count("'''") % 2 == 0
    return is_the_function and source.startswith(("@", "def ")) and has_whole_strings


def _parse_if_defined(adjoint: Any) -> None:
    values = vars(adjoint)
    unparsed = values.get("tree")
    if type(unparsed) is not _Unparsed or _LAST not in values:
        return
    source, tree = unparsed.parsed
    shared = values["_shared_source"]
    shared.source, shared.tree = source, tree
    values.update(source=source, source_lines=source.splitlines(), tree=tree)


def _let_warp_parse(adjoint: Any) -> None:
    values = vars(adjoint)
    if type(values.get("tree")) is _Unparsed and _LAST in values:
        source, line, tree = adjoint.extract_function_source(adjoint.func)
        values.update(tree=tree, source=source, source_lines=source.splitlines())
        values.update(fun_lineno=line, _shared_source=None)


def _search_later(original: Wrapper, module: Any, adjoint: Any) -> None:
    """Note an adjoint, which is searched for dependencies when they matter."""
    if getattr(_thread, "is_in_warp", False) or collector.has_found_garbage():
        _without_searching(original, module, adjoint)
    else:
        _unsearched.setdefault(adjoint, []).append(weakref.ref(module))


def _hash(original: Wrapper, adjoint: Any) -> Any:
    """Take an adjoint's dependencies from its hashing, which finds what goes into its code."""
    found = original(adjoint)
    if adjoint in _unsearched:
        _, _, functions = found
        structs = [each.type for each in adjoint.args if isinstance(each.type, codegen.Struct)]
        homes = {each.module for each in (*functions, *structs)} - {None}
        for module in _holders(adjoint):
            _without_searching(_depend, module, homes - {module})
    return found


def _depend(module: Any, others: set[Any]) -> None:
    module.references.update(others)
    for other in others:
        other.dependents.add(module)


def _search_all(module: Any) -> None:
    if not getattr(_thread, "is_in_warp", False):
        for adjoint in list(_unsearched):
            for holder in _holders(adjoint):
                _without_searching(holder._find_references, adjoint)


def _holders(adjoint: Any) -> list[Any]:
    """Return the living modules that wait for an adjoint's search, and have them wait no longer."""
    modules = [reference() for reference in _unsearched.pop(adjoint, ())]
    return [module for module in modules if module]


def _without_searching(original: Wrapper, *args: Any) -> None:
    """Let Warp change a module's dependencies, for which it need not know them all."""
    before = getattr(_thread, "is_in_warp", False)
    _thread.is_in_warp = True
    try:
        original(*args)
    finally:
        _thread.is_in_warp = before
