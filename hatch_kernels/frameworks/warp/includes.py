"""Reading the directives of C++ text that name files, whatever conditions they stand under."""

import re
from collections.abc import Iterable

_SPLICE = re.compile(r"(?:\\|\?\?/)[ \t]*\n")
# What may hold the start of a comment without being one, and then the comments.
_TOKENS = re.compile(
    r"""(include\w*[ \t(]*<[^>\n]*>|R"(\w*)\(.*?\)\2"|"(?:[^"\\\n]|\\.)*"|\b\d[\w']*|'(?:[^'\\\n]|\\.)*')"""
    r"|//[^\n]*|/\*.*?\*/",
    re.DOTALL,
)
_HASH = r"^\s*(?:#|%:|\?\?=)[ \t]*"
_OPERAND = r'[ \t]*("[^"\n]*"|<[^>\n]*>|[^\n]*)'
_DIRECTIVE = re.compile(rf"{_HASH}(?:include_next|include|import|embed)\b{_OPERAND}", re.MULTILINE)
_TEST = re.compile(r'__has_(?:include_next|include|embed)\s*\(\s*("[^"\n]*"|<[^>\n]*>|[^\n)]*)')
_DEFINITION = re.compile(rf"{_HASH}define[ \t]+(\w+)([^\n]*)", re.MULTILINE)
_MAY_NAME_A_FILE = re.compile(r"include|import|embed|\\[ \t]*[\r\n]|\?\?/")


def operands(text: str) -> list[str]:
    """What each directive gives as its file: ``"a.h"``, ``<a.h>``, or tokens that macros turn into one of those."""
    if not _MAY_NAME_A_FILE.search(text):
        return []
    text = _as_the_preprocessor_sees(text)
    return [operand.strip() for operand in (*_DIRECTIVE.findall(text), *_TEST.findall(text))]


def definitions(text: str) -> list[tuple[str, str]]:
    """Each macro's name, and all that follows it."""
    return [(name, rest.strip()) for name, rest in _DEFINITION.findall(_as_the_preprocessor_sees(text))]


def file_names(operand: str, macros: Iterable[tuple[str, str]]) -> list[str] | None:
    """Every file name that an operand could be, or None if it takes a preprocessor to tell."""
    names, pending = [], [operand]
    for tokens in pending:
        if re.fullmatch(r'"[^"]*"|<[^>]*>', tokens):
            names.append(tokens[1:-1])
        elif tokens.isidentifier():
            pending += [body for name, body in macros if name == tokens and body not in pending]
        else:
            return None
    return names


def _as_the_preprocessor_sees(text: str) -> str:
    """Join continued lines, and put a space for each comment."""
    text = _SPLICE.sub("", text.removeprefix("\xef\xbb\xbf").replace("\r\n", "\n").replace("\r", "\n"))
    return _TOKENS.sub(lambda match: match[1] or " ", text)
