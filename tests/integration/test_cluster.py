"""Builds on a Dask cluster."""

import os
import sys

import pytest

from tests.cluster import Cluster
from tests.integration.programs import KERNELS
from tests.integration.test_build_faults import SAXPY, native
from tests.integration.test_cache_faults import wait_for
from tests.support import finish

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="workers are killed by their process group")

FILES = {"pkg/__init__.py": "", **{f"pkg/k{n}.py": KERNELS.replace("7.0", f"{n}.0") for n in range(6)}}
TARGETS = ("--targets", "cpu,sm_80,sm_86,sm_90")


@pytest.fixture
def cluster(box):
    with Cluster(box.root) as cluster:
        yield cluster


def test_the_same_wheel_as_a_local_build_though_a_worker_is_killed(box, cluster):
    plain = box.wheel(FILES | {"pkg/saxpy.ll": SAXPY})
    local, _ = box.embed(plain, *TARGETS)
    kill, _ = cluster.add_worker(), cluster.add_worker()
    cluster.wait_for(2)
    command = [sys.executable, "-m", "cache_tool", "embed", plain, *TARGETS, "--out", "remote"]
    build = box.start(*command, KCACHE_SCHEDULER=cluster.address)
    wait_for(lambda: len(list(box.cache.rglob("*.entry"))) >= 4 or build.poll() is not None)
    assert build.poll() is None
    kill()
    finish(build)
    assert (box.root / "remote" / plain.name).read_bytes() == local.read_bytes()


def test_a_worker_with_another_toolchain_is_refused(box, cluster, other_warp):
    plain, remote = box.wheel(FILES), {"KCACHE_SCHEDULER": cluster.address}
    cluster.add_worker(PYTHONPATH=f"{other_warp('1.19.0')}{os.pathsep}{box.env['PYTHONPATH']}")
    _, log = box.embed(plain, "--targets", "sm_90", status=1, **remote)
    assert "No Dask worker has hatch-kernels" in log and "with Warp 1.19.0" in log and "does not compile" not in log

    cluster.add_worker()
    cluster.wait_for(2)
    wheel, log = box.embed(plain, "--targets", "sm_90", **remote)
    assert "is refused: it has" in log
    assert [row["framework_version"] for row in box.kcache_json("list", wheel)] == ["1.20.1"] * 6

    broken = box.wheel({"pkg/__init__.py": native("return no_such_thing;")})
    _, log = box.embed(broken, "--targets", "sm_90", status=1, **remote)
    assert "does not compile for sm_90" in log and '"no_such_thing" is undefined' in log


def test_an_address_that_is_no_scheduler(box):
    _, log = box.embed(box.wheel(FILES), "--targets", "sm_90", status=1, KCACHE_SCHEDULER="nonsense://")
    assert "KCACHE_SCHEDULER: there is no Dask scheduler at 'nonsense://'" in log and "Traceback" not in log
