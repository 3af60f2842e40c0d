"""A Warp program that works without the loader works with it, with about the same memory."""

import json
from pathlib import Path

import pytest

from tests.integration.programs import PACKAGE, USE, script, warnings_in
from tests.support import result

SHIPPED = """
import warp as wp

@wp.kernel(module="shipped", enable_backward=False)
def add(out: wp.array(dtype=float)):
    out[0] += 7.0
"""
# One module is in the wheel. The other is compiled, and takes a struct's constant, so it is keyed by its source.
PROGRAM = f"""{SHIPPED}
@wp.struct
class Body:
    mass: float
    GRAVITY = 2.0

@wp.kernel(enable_backward=False)
def scale(body: Body, out: wp.array(dtype=float)):
    out[0] *= body.GRAVITY

out = wp.zeros(1, dtype=float, device="cpu")
wp.launch(add, 1, [out], device="cpu")
wp.launch(scale, 1, [Body(), out], device="cpu")
RESULT = float(out.numpy()[0])
"""


def test_each_of_our_functions_may_raise(box):
    box.unpack(box.embed(box.wheel({"pkg/__init__.py": SHIPPED}), "--targets", "cpu")[0])
    probe = Path(__file__).with_name("seam_probe.py")
    answers = json.loads(result(box.python(probe, box.write("program.py", PROGRAM))))
    assert answers["plain"] == answers["usual"]["result"] == 14.0 and answers["usual"]["sources"] == ["wheel", "jit"]
    assert len(answers["seams"]) > 150

    def is_right(answer):
        is_told = len(answer["warnings"]) == 1 or answer["sources"] == ["wheel", "jit"]
        is_traced = len(answer["sources"]) >= 2 or answer["sources"] == ["framework"]
        return answer["result"] == 14.0 and len(answer["warnings"]) <= 1 and is_told and is_traced

    assert {seam: answer for seam, answer in answers["seams"].items() if not is_right(answer)} == {}


def test_a_fault_is_a_miss(installed):
    broken = f"from hatch_kernels.runtime.loader import Loader; Loader.load = None; {USE}"
    done = installed.python("-c", broken)
    assert result(done) == "7.0" and installed.sources() == ["framework"] and len(warnings_in(done)) == 1
    assert "KernelMissError" in installed.python("-c", broken, status=1, KCACHE_JIT="error").stderr
    assert installed.kcache_json("stats")["misses"] == 2


def test_patches_go_in_whole_or_not_at_all(box):
    program = """
        import warp, hatch_kernels
        from warp._src import build, codegen, context
        from hatch_kernels.frameworks.warp import switches

        owners = (warp, build, codegen, context.Module, context.ModuleHasher, context.Runtime)
        before = [dict(vars(owner)) for owner in owners]
        switches.install = None
        hatch_kernels.activate()
        print("RESULT", [dict(vars(owner)) for owner in owners] == before)
    """
    done = box.python(box.write("a.py", program))
    assert result(done) == "True" and len(warnings_in(done)) == 1 and box.sources() == ["framework"]


def test_being_imported_twice(installed):
    installed.unpack(
        installed.embed(installed.wheel({"other/__init__.py": SHIPPED}, name="other"), "--targets", "cpu")[0]
    )
    program = """
        import sys, warp as wp
        from unittest import mock
        with mock.patch.dict(sys.modules):
            import pkg
        import pkg, other
        out = wp.zeros(1, dtype=float, device="cpu")
        wp.launch(other.add, 1, [out], device="cpu")
        print("RESULT", pkg.run(), out.numpy()[0])
    """
    done = installed.python(installed.write("a.py", program), KCACHE_JIT="error")
    assert result(done) == "7.0 7.0" and installed.sources() == ["wheel", "wheel"] and not warnings_in(done)


@pytest.mark.parametrize("name", ["warp", "tilelang"])
def test_a_users_own_module_of_a_frameworks_name(box, name):
    box.write(f"{name}.py", "")
    done = box.python("-c", f"import hatch_kernels; hatch_kernels.activate(); import {name}", KCACHE_JIT="error")
    assert done.stderr == "" and box.loads() == []


SCENE = """
import numpy as np, warp as wp

class Scene:
    def __init__(self):
        self.field, self.on_step = np.ones(1_000_000), self.step  # 8 MB, in a cycle through a bound method.

    def step(self):
        @wp.kernel(module="unique")
        def advance(x: wp.array(dtype=float)):
            x[wp.tid()] += 1.0
"""
DEFINITION = "scene = Scene()\n@wp.kernel\ndef advance{}(x: wp.array(dtype=float)):\n    x[0] += 1.0\n"


@pytest.mark.parametrize(
    "text",
    [f"{SCENE}\nfor episode in range(150):\n    Scene().step()\n", SCENE + "".join(map(DEFINITION.format, range(150)))],
    ids=["one definition in a loop", "many definitions"],
)
def test_garbage_is_not_kept(box, text):
    box.write("scenes.py", text)
    program = """
        import hatch_kernels
        hatch_kernels.activate()
        import scenes
        print("RESULT", *[line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")])
    """
    plain, ours = (int(result(box.python(box.write("a.py", program), KCACHE_DISABLE=off))) for off in "10")
    assert ours < 1.25 * plain


def test_a_load_is_logged_in_one_true_line(box):
    app = script(box)
    for word in ("(compiled)", "(cached)"):
        assert [line.split()[-1] for line in box.python(app).stdout.splitlines() if "Module " in line] == [word]


def test_a_mistyped_switch_is_named(box):
    box.unpack(box.wheel(PACKAGE))
    done = box.python("-c", "import hatch_kernels; hatch_kernels.activate()", KCACHE_DISABLE="ture")
    assert ["KCACHE_DISABLE" in line for line in warnings_in(done)] == [True]
