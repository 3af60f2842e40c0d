"""A kernel's IR as text that depends on nothing but its meaning."""

import functools
import json
import sys
from dataclasses import dataclass
from typing import Any

from tilelang import tvm

_PLACES = ("ir.Span", "ir.SequentialSpan", "ir.SourceName")


@dataclass(frozen=True)
class Text:
    #: TVM's JSON, which holds every constant to its last bit, and is data: loading it runs nothing.
    graph: str
    #: The files that the kernel was written in, by import name. The one that defines it is first.
    files: dict[str, str]


def text_of(function: Any) -> Text:
    document = json.loads(tvm.ir.save_json(function))
    nodes = document["nodes"]
    # A node follows those that it refers to, so the macros that a kernel calls come before its outermost statement.
    spans = [node["data"] for node in reversed(nodes) if node["type"] == "ir.Span"]
    paths = dict.fromkeys(nodes[span["source_name"]].get("data") for span in spans)
    document["nodes"] = [{"type": "None"} if node["type"] in _PLACES else node for node in nodes]
    # Saving it again numbers the nodes as if it never had any places.
    document = json.loads(tvm.ir.save_json(load(json.dumps(document))))
    files = {name: path for path in paths if (name := _module_at(path)) and name.partition(".")[0] != "tilelang"}
    return Text(json.dumps(document, separators=(",", ":")), files)


def load(graph: str) -> Any:
    return tvm.ir.load_json(graph)


@functools.cache
def _module_at(path: str | None) -> str | None:
    # Asking a lazy module for an attribute would import it.
    for name, module in list(sys.modules.items()):
        if (
            path
            and isinstance(module, type(sys))
            and object.__getattribute__(module, "__dict__").get("__file__") == path
        ):
            return name.replace("__mp_main__", "__main__")
    return None
