"""Writes Warp programs at random, each with one value left open.

A program is a value, a way to hold it, a way for a kernel's text to reach it, and layers of functions between that text
and the kernel. Each is chosen apart from the others, so many programs are ones that nobody thought of, and some are
ones that Warp refuses.
"""

import itertools
import random
import re
import textwrap
from dataclasses import dataclass

HOLE = "<value>"

PRELUDE = """
import ast, enum, fractions, functools, itertools, math, types
from typing import Any
import numpy as np
import warp as wp

F = wp.float64

def adder(amount):
    @wp.func
    def add_it(x: F):
        return x + F(amount)
    return add_it

def native(amount):
    @wp.func_native(f"return x + {amount};")
    def add_natively(x: F) -> F: ...
    return add_natively

def module_of(**names):
    module = types.ModuleType("elsewhere")
    vars(module).update(names)
    return module

def named(name):
    return type("Callable", (), {"__name__": name, "__call__": print})()

def struct_of(kind):
    @wp.struct
    class Record:
        v: kind
    return Record

def record(value):
    made = struct_of(F)()
    made.v = value
    return made
"""

#: For each sort of value: some of them, and the expressions that use one, `{}`, to make a float64 from `y`.
SORTS = {
    "float": (
        ["0.1", "0.100000000001", "1.0", "0.0", "-0.0", "1e-46", "np.float64(0.5)", "F(0.1)", "wp.float32(0.1)"],
        ["F({})", "y * F({} * {})", "F(wp.abs({}))", "F(wp.vec2({}, 1.0)[0])"],
    ),
    "int": (
        ["1", "2", "5", "4294967301", "True", "wp.int8(1)", "wp.uint8(1)", "enum.IntEnum('E', 'A B C').C"],
        ["F({})", "F(wp.int64({}))", "y + F(-{})", "(y if {} else y + y)"],
    ),
    "size": (
        ["2", "3", "4", "5", "np.int64(2)", "np.int64(3)"],
        ["wp.vector(length={}, dtype=F)[0]", "wp.tile_sum(wp.tile_ones(shape={}, dtype=F))[0]"],
    ),
    "shape": (
        ["(2, 2)", "(2, 3)", "(3, 2)", "[2, 2]", "[2, 3]", "[4, 4]"],
        ["wp.tile_sum(wp.tile_ones(shape={}, dtype=F))[0]"],
    ),
    "vector": (
        [
            "wp.vec2d(0.1, 0.0)",
            "wp.vec2d(0.2, 0.0)",
            "wp.vec2i(0, 0)",
            "wp.vec2f(0.0)",
            "wp.vec2ui(0, 0)",
            "wp.vec4h()",
        ],
        ["F({}[0])", "F({}.x)"],
    ),
    "record": (["record(0.1)", "record(0.100000000001)", "record(2.0)", "record(3.0)"], ["F({}.v)"]),
    "text": (["'shared'", "'register'"], ["wp.tile_sum(wp.tile_ones(shape=4, dtype=F, storage={}))[0]"]),
    "function": (
        ["adder(0.1)", "adder(0.100000000001)", "adder(2.0)", "native(1)", "native(2)", "wp.sin", "wp.cos"],
        ["{}(y)", "wp.tile_map({}, wp.tile_ones(shape=4, dtype=F))[0]", "wp.grad({})(y)"],
    ),
    "callable": (
        ["math.sin", "math.cos", "np.sin", "np.cos", "np.tan", "named('sin')", "named('cos')", "named('exp')"],
        ["{}(y)"],
    ),
    "scalar type": (
        ["wp.float32", "wp.int32", "wp.float16", "wp.uint8", "float", "int", "np.float32", "np.int32"],
        ["F({}(y))", "F(wp.vector(length=2, dtype={})[0])"],
    ),
    "vector type": (
        ["wp.vec2f", "wp.vec2d", "wp.vec3f", "wp.vec2i", "wp.types.vector(5, float)"],
        ["F({}()[0])", "F({}.dtype(y))"],
    ),
    "struct": (["struct_of(wp.int32)", "struct_of(wp.float32)", "struct_of(F)", "struct_of(wp.int8)"], ["F({}().v)"]),
}

#: Ways to hold a value `V` under a new name `N`: the definition, then the text that gives the value back.
HOLDERS = [
    ("N = V", "N"),
    ("N = module_of(a=V)", "N.a"),
    ("N = module_of(a=module_of(b=V))", "N.a.b"),
    ("class N:\n    a = V", "N.a"),
    ("class N_base:\n    a = V\nclass N(N_base):\n    pass", "N.a"),
    ("N = types.SimpleNamespace(a=V)", "N.a"),
    ("N_value = V\nN = type('Lazy', (), {'a': property(lambda self: N_value)})()", "N.a"),
    ("@wp.struct\nclass N:\n    mass: float\n    a = V", "N.a"),
    ("@wp.struct\nclass N:\n    mass: float\n    a = V", "N().a"),
    ("@wp.struct\nclass N:\n    mass: float\n    dtype = V", "N().dtype"),
    ("@wp.struct\nclass N:\n    mass: float\nN.a = V", "type(N()).a"),
    ("@wp.struct\nclass N_in:\n    mass: float\n    a = V\n@wp.struct\nclass N:\n    part: N_in", "N().part.a"),
    ("@wp.struct\nclass N:\n    mass: float\n    m = module_of(a=V)", "N().m.a"),
    ("class N(wp.types.vector(2, float)):\n    a = V", "type(N()).a"),
    ("class N(wp.types.vector(2, float)):\n    a = V", "N.a"),
    ("N = adder(0.0)\nN.a = V", "N.a"),
    ("N = module_of(a=V)\nN_other = module_of(a=None)", "(N if True else N_other).a"),
    ("N = module_of(a=V)\nN_flag = False\nN_other = module_of()", "(N_other if N_flag else N).a"),
    ("N = V", "(N if True else N)"),
]
#: Ways that only a static expression can get a value back from.
CONTAINERS = [
    ("N = [V]", "N[0]"),
    ("N = [V]", "N[j]"),
    ("N = [V]", "N[k]"),
    ("N = {0: V}", "N[j]"),
    ("N = {0: V}", "N.get(j)"),
    ("N = (types.SimpleNamespace(a=V),)", "N[j].a"),
    ("N_value = V\ndef N(index):\n    return N_value", "N(j)"),
    ("N_value = V\nN = functools.partial(lambda value, index: value, N_value)", "N(k)"),
    ("N = [V]", "[each for each in N][j]"),
    ("N = types.SimpleNamespace(a=V)", "getattr(N, 'a')"),
    ("N_box = [V]\n@wp.func\ndef N(index: int):\n    return N_box[index]", "N(j)"),
]
#: Spellings of `wp.static`, with what each needs.
STATICS = [
    ("", "wp.static"),
    ("", "wp.static"),
    ("N = wp.static", "N"),
    ("N = module_of(at_once=wp.static)", "N.at_once"),
    ("@wp.struct\nclass N:\n    mass: float\n    at_once = wp.static", "N().at_once"),
    ("N = wp.static", "(N if True else N)"),
]
#: Functions `N` around a body `B`, which changes `y`, and the statement that calls each.
LAYERS = [
    ("@wp.func\ndef N(y: F):\nB\n    return y", "y = N(y)"),
    ("@wp.func(module='elsewhere')\ndef N(y: F):\nB\n    return y", "y = N(y)"),
    ("@wp.func\ndef N(y: Any):\nB\n    return y", "y = N(y)"),
    ("@wp.func\ndef N(y: int):\n    return y\n@wp.func\ndef N(y: F):\nB\n    return y", "y = N(y)"),
    ("@wp.func\ndef N(y: F):\nB\n    return y", "N_local = N\ny = N_local(y)"),
    ("@wp.func\ndef N(op: wp.Function, y: F):\nB\n    return op(y)", "y = N(wp.sin, y)"),
    ("@wp.func\ndef N(y: F):\nB\n    return y\n@wp.func\ndef N_call(y: F, op: wp.Function = N):\n    return op(y)",
     "y = N_call(y)"),
    ("@wp.func\ndef N(y: F):\nB\n    return y\n@wp.struct\nclass N_law:\n    mass: float\n    law = N",
     "y = N_law().law(y)"),
    ("@wp.struct\nclass N:\n    v: F\n@wp.func\ndef sub(a: N, b: N):\n    y = a.v\nB\n    return y", "y = N(y) - N(y)"),
    ("@wp.func\ndef N(x: F):\n    return x\n@wp.func_grad(N)\ndef N_grad(x: F, y: F):\nB\n    wp.adjoint[x] += y",
     "y = N(y)"),
    ("@wp.func\ndef N(y: F):\nB\n    return y\nN_all = [N]", "for n in range(1):\n    y = wp.static(N_all[n])(y)"),
]  # fmt: skip
KERNELS = [
    "@wp.kernel\ndef entry(out: wp.array(dtype=F)):\n    y = out[1]\nB\n    out[0] = y\nkernel = entry",
    "@wp.kernel(module='unique')\ndef entry(out: wp.array(dtype=F)):\n    y = out[1]\nB\n    out[0] = y\n"
    "kernel = entry",
    "@wp.kernel\ndef entry(out: wp.array(dtype=Any)):\n    y = out[1]\nB\n    out[0] = y\nLATE\n"
    "kernel = wp.overload(entry, [wp.array(dtype=F)])",
    "@wp.kernel\ndef other(out: wp.array(dtype=F)):\n    out[0] = F(1.0)\n"
    "@wp.kernel\ndef entry(out: wp.array(dtype=F)):\n    y = out[1]\nB\n    out[0] = y\nkernel = entry",
]


@dataclass(frozen=True)
class Program:
    text: str
    values: list[str]
    #: Whether the value is set after the kernel is defined.
    is_late: bool

    def with_value(self, value):
        """The source of a module, whose `kernel` is the subject. It needs `PRELUDE`."""
        return self.text.replace(HOLE, value)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.definitions = []
        #: What runs when every function has been defined.
        self.late = []

    def program(self, most_values):
        values, uses = SORTS[self.random.choice(list(SORTS))]
        values = self.random.sample(values, min(most_values, len(values)))
        body = self.use(self.reach(values[0]), self.random.choice(uses))
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            body = self.define(self.random.choice(LAYERS), body=body)
        kernel = self.random.choice(KERNELS).replace("B", textwrap.indent(body, "    "), 1)
        if "LATE" not in kernel:
            kernel += "\nLATE"
        text = "\n".join([*self.definitions, kernel.replace("LATE", "\n".join(self.late))])
        if not self.late and self.random.random() < 0.3:  # Every name is then a closure's.
            text = f"def make():\n{textwrap.indent(text, '    ')}\n    return kernel\nkernel = make()"
        return Program(f"{text}\n", values, bool(self.late))

    def define(self, pair, value="", body=""):
        """Add a definition under a new name, and give the text that goes with it."""
        name = f"n{next(self.numbers)}"
        definition, text = (_fill(each, "N", name) for each in pair)
        self.definitions.append(_fill(definition, "V", value).replace("\nB\n", f"\n{textwrap.indent(body, '    ')}\n"))
        return text

    def reach(self, first_value):
        """Hold the open value, and give an expression for it."""
        chance = self.random.random()
        if chance < 0.12:  # It gets its value only after the functions that read it are defined.
            pair = self.random.choice(HOLDERS[:6] + CONTAINERS[:2])
            expression = self.define(pair, first_value)
            self.late.append(self.definitions[-1].replace(first_value, HOLE))
            return self.static(expression) if pair in CONTAINERS or self.random.random() < 0.6 else expression
        if chance < 0.16:  # One static expression stands twice, and the first has the open value.
            # It is spelled so that Warp runs it at once. One that waits for a build runs any number of times.
            static = f"wp.static({self.define((f'N = itertools.cycle([V, {first_value}])', 'next(N)'), HOLE)})"
            return f"({static} if True else {static})"
        if chance < 0.42:
            expression = self.static(self.define(self.random.choice(CONTAINERS), HOLE))
        else:
            expression = self.define(self.random.choice(HOLDERS), HOLE)
            if self.random.random() < 0.15:
                expression = self.static(expression)
        return expression

    def static(self, expression):
        return f"{self.define(self.random.choice(STATICS))}({expression})"

    def use(self, expression, use):
        """Give statements that use a value."""
        chance = self.random.random()
        if chance < 0.15:
            lines = f"held = {expression}\ny = y + {use.replace('{}', 'held')}"
        elif chance < 0.25 and expression.isidentifier():  # A local takes the name, after the global was read.
            lines = f"y = y + {use.replace('{}', expression)}\n{expression} = {expression}"
        elif chance < 0.35 and expression.isidentifier():
            pair = (f"@wp.func\ndef N(y: F, held: Any = {expression}):\nB\n    return y", "y = N(y)")
            lines = self.define(pair, body=f"y = y + {use.replace('{}', 'held')}")
        elif chance < 0.40:  # It does not reach the code at all.
            lines = f"if wp.static(False):\n    y = y + {use.replace('{}', expression)}"
        else:
            lines = f"y = y + {use.replace('{}', expression)}"
        if "[j" in lines or "(j" in lines:
            lines = f"for j in range(1):\n{textwrap.indent(lines, '    ')}"
        return f"k = 0\n{lines}" if "[k" in lines or "(k" in lines else lines


def _fill(text, placeholder, filling):
    return re.sub(rf"\b{placeholder}(?![a-zA-Z])", lambda match: filling, text)
