"""The first scheme's digest of a kernel."""

import ast
from collections.abc import Iterator
from typing import Any

from hatch_kernels.frameworks.warp import fingerprint
from hatch_kernels.frameworks.warp.earlier.local_names import aliases_in, may_be_read_first
from hatch_kernels.frameworks.warp.scope import Scope
from hatch_kernels.frameworks.warp.syntax import Dotted, argument_names, dump
from hatch_kernels.frameworks.warp.values import Describer, added_attributes


class _Describer(Describer):
    """Leaves no mark of what it could not describe."""

    partial = ""
    unknown = "?"
    knows_enums = False
    knows_lists_in_types = False

    def _added_attributes(self, kind: type, depth: int) -> list[str]:
        described = [(name, self(value, depth)) for name, value in added_attributes(kind)]
        return [f"{name}={text}" for name, text in described if text != self.unknown]


class _Scope(Scope):
    """Also takes in each global that a local may leave in sight, and takes a template as it is."""

    def __init__(
        self, adjoint: Any, describe: Describer, fresh: set[Any], *, is_template: bool = False
    ) -> None:
        super().__init__(adjoint, describe, fresh)

    def names(self) -> list[Dotted]:
        return [meant for _, meant in self._meanings()]

    def _text(self) -> str:
        if self.adjoint.transformers:
            return dump(self.adjoint.tree, self.describe)
        return str(self.adjoint.source)

    def _name_facts(self) -> list[str]:
        meanings = [(name, self.look_up(meant)) for name, meant in self._meanings()]
        described = [(name, self.describe(value)) for name, value in meanings if value is not None]
        unknown = self.describe.unknown
        return [f"{'.'.join(name)}={text}" for name, text in described if text != unknown]

    def _static_facts(self, call: ast.Call) -> list[str]:
        return [self._static_fact(name, self.look_up(name)) for name in argument_names(call)]

    def _meanings(self) -> list[tuple[Dotted, Dotted]]:
        """Pair each name in the text with each outer name that it may stand for."""
        pairs = [(name, name) for name in self.syntax.outer_names]
        for name in self.syntax.names:
            if name[0] in self.syntax.assigned:
                pairs += [(name, meant) for meant in self._meant(name)]
        return pairs

    def _meant(self, name: Dotted, followed: tuple[str, ...] = ()) -> Iterator[Dotted]:
        """Yield the outer names that a name may stand for."""
        root = name[0]
        is_argument = root in self.adjoint.arg_types
        if root not in self.syntax.assigned:
            if not is_argument:
                yield name
            return
        hides_a_global = not is_argument and self.outside(root) is not None
        if hides_a_global and may_be_read_first(self.syntax.body, root):
            yield name
        if len(name) > 1 and root not in followed:
            for alias in aliases_in(self.adjoint.tree).get(root, ()):
                yield from self._meant(alias + name[1:], (*followed, root))


class EarlierFingerprints(fingerprint.Fingerprints):
    """The digests of kernels at one moment, as release 0.1.0 made them."""

    scope_type = _Scope
    describer_type = _Describer

    def statics(self, kernel: Any) -> str:
        """Return the digest of a dynamic kernel's static values, which its structure lacks."""
        return self.of_values(self.generated(kernel).statics)

    def functions_generated(self) -> Iterator[Any]:
        return iter(())

    def _kernel_facts(self, kernel: Any) -> list[str]:
        return fingerprint.kernel_facts(kernel)

    def _function_facts(self, function: Any, describe: Describer) -> list[str]:
        return fingerprint.function_facts(function, describe)
