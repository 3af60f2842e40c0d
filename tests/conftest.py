import os

import pytest

from tests.support import REPO, Sandbox

try:
    from hypothesis import HealthCheck, settings
except ImportError:  # tests/gpu runs without it.
    pass
else:
    settings.register_profile(
        "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("KCACHE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KCACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("WARP_CACHE_PATH", str(tmp_path / "warp-cache"))


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture(scope="session")
def wheelhouse(tmp_path_factory):
    """A folder with this project's own wheel, for isolated builds and fresh environments."""
    box = Sandbox(tmp_path_factory.mktemp("wheelhouse"))
    box.python("-m", "build", "--no-isolation", "--wheel", "--outdir", box.root / "wheels", REPO)
    return box.root / "wheels"
