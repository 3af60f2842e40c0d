import pytest
from packaging.tags import parse_tag

from hatch_kernels.pipeline.python_versions import OLDEST_MINOR, PythonVersion
from hatch_kernels.pipeline.settings import read_pyproject, read_settings
from tests.support import REPO


def test_the_spellings():
    settings = read_settings({"python-versions": ["3.12, 3.13", "3.13t", "3.12"]})
    assert settings.python_versions == ("3.12", "3.13", "3.13t")
    assert PythonVersion.parse("3.13t").abi == "cpython-313t"
    assert read_pyproject(REPO)["project"]["requires-python"] == f">=3.{OLDEST_MINOR}"


@pytest.mark.parametrize(
    ("tag", "versions"),
    [
        ("py2.py3-none-any", ["3.11", "3.13", "3.13t"]),
        ("py3-none-manylinux_2_17_x86_64", ["3.11", "3.13", "3.13t"]),
        ("cp312-abi3-win_amd64", ["3.13"]),
        ("cp311-cp311-linux_x86_64", ["3.11"]),
        ("cp313-cp313t-linux_x86_64", ["3.13t"]),
    ],
)
def test_which_pythons_take_a_wheel(tag, versions):
    assert [each for each in ("3.11", "3.13", "3.13t") if PythonVersion.parse(each).takes(parse_tag(tag))] == versions


def test_requires_python():
    met = [PythonVersion(13).meets(text) for text in (None, ">=3.13.2", "<3.13", ">=3.14", "nonsense")]
    assert met == [True, True, False, False, True]


def test_a_python_that_is_not_installed(box):
    _, log = box.embed(box.wheel({"pkg/__init__.py": ""}), "--python-versions", "3.98", status=1)
    assert "no Python 3.98 was found" in log and "python3.98 is on PATH" in log


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_python_that_cannot_install_the_wheel(box, flags):
    plain = box.wheel({"pkg/__init__.py": ""})
    bound = plain.rename(plain.with_name("pkg-1.0-cp311-cp311-linux_x86_64.whl"))
    _, log = box.embed(bound, "--python-versions", "3.98", *flags, status=1)
    assert f"python-versions names 3.98, but Python 3.98 cannot install {bound.name}" in log
