"""Builds that go wrong."""

import os
import signal
import subprocess
import sys

import pytest

from tests.integration.programs import KERNELS, PACKAGE
from tests.integration.test_cache_faults import wait_for
from tests.support import FIXTURES, finish, result

SAXPY = (FIXTURES / "hatch-project/src/springs/saxpy.ll").read_text()
PYPROJECT = """
[build-system]
requires = []
build-backend = "{}"
[project]
name = "pkg"
version = "1.0"
dependencies = ["warp-lang>=1.18"]
[tool.hatch.build.targets.wheel.hooks.kernels]
[tool.hatch-kernels]
{}
"""
BACKENDS = ["hatchling.build", "setuptools.build_meta"]


def build(box, files, settings, backend=BACKENDS[0], status=0, **env):
    for name, text in {**files, "pyproject.toml": PYPROJECT.format(backend, settings)}.items():
        box.write(f"project/{name}", text)
    call = f"import {backend} as backend; backend.build_wheel('../dist')"
    done = box.python("-c", call, cwd=box.root / "project", status=status, **env)
    assert len(list(box.root.glob("dist/**/*.whl"))) == (status == 0)
    assert status == 0 or "hatch_kernels/" not in done.stderr.rpartition("error: hatch-kernels:")[0]
    return done.stderr


def native(snippet):
    return KERNELS.replace("VALUE = 7.0", f"@wp.func_native({snippet!r})\ndef value() -> float: ...").replace(
        "= VALUE", "= value()"
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_kernel_that_does_not_compile(box, backend):
    files = PACKAGE | {"pkg/broken.py": native("return no_such_thing;")}
    log = build(box, files, 'targets = "sm_90"', backend, status=1)
    assert "pkg.broken (block_dim 256) does not compile for sm_90" in log and '"no_such_thing" is undefined' in log
    assert [row["module"] for row in box.kcache_json("list")] == ["pkg.kernels"]


def test_a_kernel_that_crashes_the_compiler(box):
    log = build(
        box, PACKAGE | {"pkg/broken.py": native("\n#pragma clang __debug crash\n")}, 'targets = "cpu"', status=1
    )
    assert "pkg.broken (block_dim 1) does not compile for cpu" in log and "The compiler crashed" in log
    assert [row["module"] for row in box.kcache_json("list")] == ["pkg.kernels"]


def test_a_kernel_that_warp_cannot_generate(box):
    log = build(box, PACKAGE | {"pkg/broken.py": KERNELS.replace("= VALUE", "= missing")}, 'targets = "cpu"', status=1)
    assert "pkg.broken (block_dim 1) does not compile for cpu" in log and "undefined symbol: missing" in log


def test_modules_that_cannot_be_imported_are_skipped(box):
    troubles = {
        "absent": "import no_such_package",
        "exits": "exit(3)",
        "dies": "import os; os._exit(0)",
        "hangs": "while True: pass",
    }
    files = PACKAGE | {f"pkg/{name}.py": f"import warp\n{code}" for name, code in troubles.items()}
    log = build(box, files, 'targets = "sm_90"\ntimeout = 8')
    assert all(f"pkg.{name} is skipped" in log for name in troubles) and "Embedded 1 variant of 1 module" in log
    assert "does not depend on hatch-kernels" in log and "admits warp-lang>=1.18" in log


@pytest.mark.parametrize(
    ("code", "message"), [("exit(3)", "ended with exit status 3"), ("while True: pass", "did not finish in 3 s")]
)
def test_a_warm_up_that_fails_or_hangs(box, code, message):
    log = build(
        box,
        PACKAGE | {"warm.py": f"print('my last words')\n{code}"},
        'targets = "cpu"\nwarmup = "warm.py"\ntimeout = 3',
        status=1,
    )
    assert f"The warm-up `warm.py` {message}" in log and "my last words" in log


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"pkg/__init__.py": ""}, "", "No kernels were found to compile. The search took in the packages pkg."),
        (PACKAGE, 'target = "cpu"', "tool.hatch-kernels.target is not a setting. Did you mean 'targets'?"),
        (PACKAGE, 'packages = "pgk"', "the wheel has no package 'pgk'. Did you mean 'pkg'?"),
        (PACKAGE, 'warmup = "absent.py"', "The warm-up absent.py is not in"),
        (PACKAGE, 'targets = "sm_70"', "cannot compile for sm_70. It has cpu"),
        (PACKAGE, 'targets = "sm_90"\nmax-size = "1kB"', "The largest modules are pkg.kernels ("),
    ],
)
def test_mistakes(box, files, settings, message):
    assert message in build(box, files, settings, status=1)


def test_a_missing_compiler_fails_a_named_target_and_skips_a_default_one(box):
    box.write("site/cuda/__init__.py", "")  # It hides cuda-bindings.
    wheel, message = box.wheel(PACKAGE | {"pkg/saxpy.ll": SAXPY}), "The files modules cannot be compiled for cuda"
    assert message in box.embed(wheel, "--targets", "cpu,sm_90", status=1)[1]
    assert message in box.embed(wheel, "--exclude", "pkg.kernels")[1]


def test_crlf_a_bom_and_non_ascii_comments_change_nothing(box):
    odd = ("\ufeff; naïve\n" + SAXPY).replace("\n", "\r\n").encode()
    build(box, {"pkg/__init__.py": "", "pkg/a.LL": odd}, '# naïve\r\ntargets = "sm_90"\r\n')
    box.unpack(next(box.root.glob("dist/*.whl")))
    load = "import hatch_kernels as hk; print('RESULT', hk.load_module('pkg.a').binary('sm_90').data)"
    shipped = result(box.python("-c", load))
    (box.site / "pkg/a.LL").unlink()
    box.write("site/pkg/a.ll", SAXPY)
    box.python("-c", load)
    assert result(box.python("-c", load, KCACHE_DISABLE=1)) == shipped
    assert box.sources() == ["wheel", "wheel", "jit"]


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
def test_ctrl_c_leaves_no_worker_and_the_next_build_goes_on(box):
    files = {"pkg/__init__.py": "", **{f"pkg/k{n}.py": KERNELS.replace("7.0", f"{n}.0") for n in range(8)}}
    wheel, marker = box.wheel(files), f"MARK={box.root}".encode()
    box.write(
        "warm.py",
        "import pkg.k0, pkg.k1, pkg.k2, os, time; pkg.k0.run(); pkg.k1.run()\n"
        "time.sleep(600 * (not os.path.exists('go')))",
    )
    command = [sys.executable, "-m", "cache_tool", "embed", wheel, "--targets", "sm_90", "--warmup", "warm.py"]
    env = box.env | {"MARK": str(box.root)}
    process = subprocess.Popen(
        command,
        cwd=box.root,
        env=env,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(lambda: list(box.cache.rglob("sm_90.*.entry")))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
    finally:
        process.kill()
    survivors = subprocess.run(
        f"grep -lsaF '{marker.decode()}' /proc/[0-9]*/environ", shell=True, capture_output=True, text=True
    )
    assert survivors.stdout == "" and not list(box.root.glob("dist/*")) and not list(box.root.glob("tmp/kcache-build*"))

    done = len(list(box.cache.rglob("sm_90.*.entry")))
    box.write("go", "")
    assert f"Workers compiled {8 - done}." in box.run(*command).stderr


SLEEPER = "import os, time; open('part', 'w').write(str(os.getpid())); os.rename('part', 'pid'); time.sleep(600)"
KCACHE = ["-m", "cache_tool"]
STOPPED = {
    "hatch": ["-c", "from hatchling import build; build.build_wheel('dist')"],
    "setuptools": ["-c", "from setuptools import build_meta; build_meta.build_wheel('dist')"],
    "pack": [*KCACHE, "pack", "--name", "app", "--targets", "cpu", "--", "warm.py"],
    "record": [*KCACHE, "record", "--out", "dist/recording.json", "--", "warm.py"],
}


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")
@pytest.mark.parametrize(
    ("command", "name", "status"),
    [("hatch", "SIGTERM", 143), ("setuptools", "SIGHUP", 129), ("pack", "SIGTERM", 143), ("record", "SIGTERM", 1)],
)
def test_a_build_that_is_told_to_stop_leaves_nothing(box, command, name, status):
    pyproject = PYPROJECT.format("", 'targets = "cpu"\nwarmup = "warm.py"')
    for path, text in {"pkg/__init__.py": "", "warm.py": SLEEPER, "pyproject.toml": pyproject}.items():
        box.write(f"project/{path}", text)
    project = box.root / "project"
    process = box.start("env", "--default-signal", sys.executable, *STOPPED[command], cwd=project)
    try:
        wait_for((project / "pid").exists)
        assert not list(project.glob("dist/**/*.whl")), "not even SIGKILL may leave one"
    finally:
        process.send_signal(signal.Signals[name])
    finish(process, status, timeout=60)
    assert not os.path.exists(f"/proc/{(project / 'pid').read_text()}")
    assert not list(project.glob("dist/*")) and not list(box.root.glob("tmp/kcache-*"))


def test_a_sitecustomize_that_prints_and_fails(box):
    box.write("site/sitecustomize.py", "print('Welcome', flush=True)\nraise OSError('no policy file')")
    box.write("app.py", KERNELS + "run()")
    done = box.kcache("pack", "--name", "app", "--targets", "cpu", "--", "app.py")
    assert "Embedded 1 variant of 1 module" in done.stderr


def test_pack_fails_past_its_size(box):
    box.write("app.py", KERNELS + "run()")
    done = box.kcache("pack", "--name", "app", "--targets", "cpu", "--max-size", "10", "--", "app.py", status=1)
    assert "max-size is 10 B" in done.stderr and not list(box.root.glob("dist/*"))
