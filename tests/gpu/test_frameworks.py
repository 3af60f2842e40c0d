"""Wheels that were built with no GPU, under the real frameworks on a real one. A test skips without its framework."""

import importlib.util
import shutil

import numpy as np
import pytest

from tests.support import FIXTURES, REPO, result

SPRINGS, TILES = (FIXTURES / f"{name}-project/scripts/demo.py" for name in ("hatch", "tilelang"))


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"there is no {module}")


@needs("warp")
def test_warp_compiles_nothing_until_a_kernel_is_edited(box, wheel):
    box.unpack(wheel("springs"))
    ours = result(box.python(SPRINGS, KCACHE_JIT="error"))
    assert [(load["source"], load["target"][:3]) for load in box.loads()] == [("wheel", "sm_")] * 4
    assert ours == result(box.python(SPRINGS, KCACHE_DISABLE=1))

    kernels = box.site / "springs/kernels.py"
    kernels.write_text(kernels.read_text().replace("STIFFNESS = 4.0", "STIFFNESS = 8.0"))
    edited = [result(box.python(SPRINGS)) for _ in range(2)]
    assert [source for source in box.sources() if source != "wheel"] == ["jit", "cache"]
    assert edited == [result(box.python(SPRINGS, KCACHE_DISABLE=1))] * 2 and edited[0] != ours


@needs("warp")
def test_a_recording_of_this_gpu_builds_where_there_is_none(box):
    project = box.copy_fixture("hatch-project")
    shutil.copytree(project / "src/springs", box.site / "springs")
    expected = result(box.kcache("record", "--out", "gpu.json", "--", SPRINGS))
    shutil.rmtree(box.site)
    files = {f"springs/{path.name}": path.read_bytes() for path in project.glob("src/springs/*.py")}
    options = ["--targets", "cuda", "--recording", "gpu.json"]
    box.unpack(box.embed(box.wheel(files, "springs"), *options, CUDA_VISIBLE_DEVICES="")[0])
    assert result(box.python(SPRINGS, KCACHE_JIT="error", KCACHE_DIR=box.root / "empty")) == expected


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=needs(library))
        for name, library in [("fem_diffusion", "warp"), ("mjwarp_step", "mujoco_warp"), ("newton_step", "newton")]
    ],
)
def test_a_workload_packed_with_no_gpu_compiles_nothing(box, gpu, name):
    script = REPO / f"tests/workloads/{name}.py"
    options = ["--name", "app", "--targets", gpu, "--out", "dist"]
    box.kcache("pack", *options, "--", script, CUDA_VISIBLE_DEVICES="", KCACHE_DIR=box.root / "build-cache")
    box.unpack(*box.root.glob("dist/*.whl"))
    box.loads()
    program = f"import runpy, site; site.addsitedir({str(box.site)!r}); done = runpy.run_path({str(script)!r})"
    program += "; print('RESULT', *done['result'].ravel())"
    ours = result(box.python("-c", program, KCACHE_JIT="error"))
    assert {(load["source"], load["target"][:3]) for load in box.loads()} == {("wheel", "sm_")}
    plain = result(box.python("-c", program, KCACHE_DISABLE=1))
    np.testing.assert_allclose(*(np.array(each.split(), float) for each in (ours, plain)), atol=1e-4)


@needs("tilelang")
def test_tilelang_compiles_only_a_shape_that_was_not_shipped(box, wheel):
    def expected(size):
        a = np.arange(size * size, dtype=float).reshape(size, size) % 7
        return str((a @ a.T).sum())

    box.unpack(wheel("tiles"))
    assert result(box.python(TILES, KCACHE_JIT="error")) == expected(128)
    axpy = "import tiles, torch; x = torch.ones(999, device='cuda'); print('RESULT', tiles.axpy(2, x, x).sum().item())"
    assert result(box.python("-c", axpy, KCACHE_JIT="error")) == "2997.0"
    assert box.sources() == ["wheel"] * 2
    if shutil.which("nvcc"):
        assert [result(box.python(TILES, 192)) for _ in range(2)] == [expected(192)] * 2
        assert box.sources() == ["jit", "cache"]
