"""Adding the line that starts the loader to a module, with every other line staying where it was."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Iterator, Sequence

from hatch_kernels.core.errors import BuildError

# An expression, so that it can share a line, and with no import statement, so that it leaves no name behind.
_TEMPLATE = (
    '__import__("hatch_kernels").activate({name}) if __import__("importlib.util").util.find_spec("hatch_kernels") '
    'else __import__("logging").getLogger("hatch_kernels").warning('
    '"%s compiles its kernels at run time, as hatch-kernels is not installed.", {name})'
)
_ADDED = re.compile(rb'(; )?__import__\("hatch_kernels"\)\.activate\(.*?is not installed\.", "[^"]*"\)(?(1)|(; )?)')
_COMPOUND = ("body", "cases")


def without_activation(source: bytes) -> bytes:
    return _ADDED.sub(b"", source)


def with_activation(source: bytes, package: str) -> bytes:
    if _ADDED.search(source):
        return source
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(source).readline)[0]
        text = source.decode(encoding)
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise BuildError(f"The loader cannot be added to {package}, which Python cannot read: {error}") from None
    statement = _TEMPLATE.format(name=json.dumps(package))
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
    for number, column, addition in _places(tree, lines, statement):
        line = lines[number - 1].encode()  # Columns count UTF-8 bytes.
        lines[number - 1] = (line[:column] + addition.encode() + line[column:]).decode()
        return "".join(lines).encode(encoding)
    newline = "\r\n" if "\r\n" in text else "\n"
    ended = not text or text.endswith(("\r", "\n"))
    return f"{text}{'' if ended else newline}{statement}{newline}".encode(encoding)


def _places(tree: ast.Module, lines: Sequence[str], statement: str) -> Iterator[tuple[int, int, str]]:
    """Where the statement can go, the earliest first: its line, its column, and the text to put there."""
    prelude = [node for index, node in enumerate(tree.body) if _is_prelude(node, index)]
    if prelude:
        yield prelude[-1].end_lineno or 0, prelude[-1].end_col_offset or 0, f"; {statement}"
    previous_end = 0
    for node in tree.body:
        first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])
        yield from (
            (number, 0, statement) for number in range(previous_end + 1, first) if not lines[number - 1].strip()
        )
        inner = node
        while isinstance(inner, ast.Try):  # Its first statement always runs.
            inner = inner.body[0]
        if not any(hasattr(inner, field) for field in _COMPOUND):
            yield inner.lineno, inner.col_offset, f"{statement}; "
        previous_end = node.end_lineno or 0


def _is_prelude(node: ast.stmt, index: int) -> bool:
    """Whether Python wants this statement ahead of all others."""
    if isinstance(node, ast.ImportFrom):
        return node.module == "__future__"
    value = node.value if isinstance(node, ast.Expr) else None
    return index == 0 and isinstance(value, ast.Constant) and isinstance(value.value, str)
