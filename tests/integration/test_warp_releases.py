"""The releases of Warp that are supported, and one that is not."""

import os

import pytest

from tests.integration.programs import USE, warnings_in
from tests.integration.test_cuda import DEMO, on_gpu
from tests.support import Sandbox, result

RELEASES = ["1.18.0", "1.19.0", "1.20.1"]


@pytest.fixture(scope="module")
def springs(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("releases"))
    project = box.copy_fixture("hatch-project")
    with open(project / "pyproject.toml", "a") as file:
        print(f"framework-versions = {[f'warp-lang=={version}' for version in RELEASES]}", file=file)
    box.python("-m", "build", "-nxw", "-o", "dist", project, KCACHE_TARGETS="cpu,sm_90")
    return next(box.root.glob("dist/*.whl"))


def under(box, other_warp, version):
    first = [] if version == RELEASES[-1] else [str(other_warp(version))]
    return {"PYTHONPATH": os.pathsep.join([*first, box.env["PYTHONPATH"]])}


@pytest.mark.parametrize("version", RELEASES)
def test_one_wheel_serves_each_release(box, springs, other_warp, version):
    box.unpack(springs)
    path = under(box, other_warp, version)
    done = box.python(DEMO, KCACHE_JIT="error", **path)
    assert f"Warp {version} initialized" in done.stdout and result(done).startswith("0.92") and not warnings_in(done)
    assert len(on_gpu(box, 90, DEMO, KCACHE_JIT="error", **path)) == 4
    assert set(box.sources()) == {"wheel"}


@pytest.mark.parametrize("version", RELEASES[:-1])
def test_another_release_compiles_says_why_and_saves_graphs(installed, other_warp, version):
    save = """
        import pkg, warp as wp
        out = wp.zeros(1, dtype=float, device="cpu")
        with wp.ScopedCapture("cpu", apic=True) as capture:
            wp.launch(pkg.kernels.store, dim=1, inputs=[out], device="cpu")
        wp.capture_save(capture.graph, "saved")
        print("RESULT", pkg.run())
    """
    done = installed.python(installed.write("save.py", save), **under(installed, other_warp, version))
    assert result(done) == "7.0" and installed.sources() == ["jit"] and list(installed.root.glob("saved_modules/*.o"))
    assert [f"are for warp 1.20.1, and this is warp {version}" in line for line in warnings_in(done)] == [True]


def test_an_older_release_is_left_alone_and_that_is_a_miss(installed, other_warp):
    older = under(installed, other_warp, "1.17.0")
    done = installed.python("-c", USE, **older)
    assert result(done) == "7.0" and installed.sources() == ["framework"]
    assert ["1.17.0" in line and "for warp 1.20.1" in line for line in warnings_in(done)] == [True]

    assert "KernelMissError" in installed.python("-c", USE, status=1, KCACHE_JIT="error", **older).stderr
    assert "1 left to the framework" in installed.kcache("run", "--", "-c", USE, **older).stderr
    assert "stays out of warp: Warp 1.17.0" in installed.kcache("doctor", status=1, **older).stdout
