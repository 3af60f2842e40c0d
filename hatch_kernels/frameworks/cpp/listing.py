"""Reading the list that a compiler writes of the files it read, which is a rule for make."""

import os
import re
from pathlib import Path

_WORD = re.compile(r"(?:\\[ #]|\S)+")
_ESCAPE = re.compile(r"\\([ #])|\$(\$)")


def files_read(listing: Path) -> list[str]:
    """The files in such a list, the source first."""
    rule = os.fsdecode(listing.read_bytes()).replace("\\\n", " ").partition(": ")[2]
    return [_ESCAPE.sub(r"\1\2", word) for word in _WORD.findall(rule)]
