"""Builds that can be planned: dry runs, progress, `discover`, and the number of workers."""

import contextlib
import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

from tests.support import result

KERNEL = """
import warp as wp

@wp.kernel(enable_backward=False)
def fill(out: wp.array(dtype=float)):
    out[0] = {}
"""
FILES = {
    "pkg/__init__.py": "",
    "pkg/used.py": KERNEL.format(1.0),
    "pkg/unused.py": KERNEL.format(2.0),
    "pkg/file.cu": "__global__ void k(int* x) { *x = 3; }",
}
WARM_UP = """
import warp as wp, pkg.used
wp.launch(pkg.used.fill, 1, [wp.zeros(1, dtype=float, device="cpu")], device="cpu")
print("RESULT ran")
"""


@pytest.fixture
def wheel(box):
    box.write("warm.py", WARM_UP)
    return box.wheel(FILES)


@pytest.mark.parametrize(
    ("ways", "modules"),
    [("warmup", ["pkg.used"]), ("Import", ["pkg.unused", "pkg.used"]), ("files,warmup", ["pkg.file", "pkg.used"])],
)
def test_discover(box, wheel, ways, modules):
    built, log = box.embed(wheel, "--targets", "cpu", "--warmup", "warm.py", "--discover", ways)
    assert sorted({row["module"] for row in box.kcache_json("list", built)}) == modules
    assert ("Running warm.py" in log) == ("warmup" in ways)


def test_a_wrong_or_fruitless_discover_is_named(box, wheel):
    assert "Did you mean 'warmup'" in box.kcache("embed", wheel, "--discover", "warm-up", status=2).stderr
    assert "discover set to ['warmup']" in box.kcache("embed", wheel, "--discover", "warmup", status=1).stderr


def test_a_dry_run_counts_what_the_build_then_does(box):
    files = {f"pkg/k{number}.ll": ir for number, ir in enumerate(kernels_in_ir(12))}
    wheel = box.wheel({"pkg/__init__.py": "", **files})
    arguments = ("embed", wheel, "--targets", "sm_80,sm_90")
    outlook = box.kcache_json(*arguments, "--dry-run")
    assert not (box.root / "dist").exists()
    assert (len(outlook["modules"]), outlook["variants"]) == (12, 24)
    assert 12 < outlook["to_compile"] < 24 and outlook["seconds"] is not None
    log = box.kcache(*arguments).stderr
    assert "Embedded 24 variants of 12 modules" in log and f"Workers compiled {outlook['to_compile']}." in log
    assert "It would embed 24 variants of 12 modules, and compile 0." in box.kcache(*arguments, "--dry-run").stdout


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_release_that_gives_no_code_is_an_error(box, wheel, flags):
    pin = f"warp-lang=={importlib.metadata.version('warp-lang')}"
    _, log = box.embed(wheel, "--targets", "cpu", "--discover", "files", "--framework-versions", pin, *flags, status=1)
    assert f"The build for {pin} failed" in log and "No kernels of warp-lang were found" in log


def test_a_dry_run_of_pack(box, wheel):
    box.unpack(wheel)
    done = box.kcache("pack", "--name", "app", "--targets", "cpu,sm_90", "--dry-run", "--json", "--", "warm.py")
    [module] = json.loads(done.stdout)["modules"]
    assert (module["module"], module["targets"], module["variants"]) == ("pkg.used", ["cpu", "sm_90"], 2)
    assert not (box.root / "dist").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_a_terminal_gets_one_line_that_is_redrawn_and_a_log_gets_lines(box, wheel):
    arguments = ["embed", str(wheel), "--targets", "sm_90", "--discover", "import"]
    ours, theirs = os.openpty()
    command = [box.executable, "-m", "cache_tool", *arguments]
    shown = b""
    with subprocess.Popen(command, env=box.env | {"TERM": "xterm"}, cwd=box.root, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    on_the_screen = [line.rpartition("\r\x1b[K")[2] for line in shown.decode().split("\r\n")]
    assert process.returncode == 0 and "[--------------------] 0/" in shown.decode()
    assert not any("[---" in line or "[#" in line for line in on_the_screen)

    log = box.kcache(*arguments, KCACHE_DIR=box.root / "another").stderr
    assert "[--------------------] 0/" in log and "\x1b" not in log


def test_a_job_has_one_worker_at_a_time(box):
    program = """
        from hatch_kernels.core.recipes import Recipe
        from hatch_kernels.pipeline import executors
        from tests import toy

        alive, started, sizes = set(), [], iter([0, 0, 0, 0, 2e9, 0])

        class Worker:
            def __init__(self, path): alive.add(self); started.append(len(alive))
            def compile(self, recipe, targets): return []
            def memory_in_use(self): return next(sizes)
            def close(self): alive.remove(self)

        executors.Worker = Worker
        executor = executors.LocalExecutor()
        for arch in (None, None, 80, 90, None, None):
            list(executor.compile(Recipe(toy.SPEC, {}, arch), []))
        executor.close()
        print("RESULT", started, len(alive))
    """
    assert result(box.python(box.write("a.py", program))) == "[1, 1, 1, 1] 0"


def kernels_in_ir(count):
    for number in range(count):
        yield f"""
            target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
            target triple = "nvptx64-nvidia-cuda"
            define ptx_kernel void @k(ptr %out) {{
              store i32 {number}, ptr %out
              ret void
            }}
        """
