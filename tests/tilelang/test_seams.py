"""A fault of ours leaves a kernel to TileLang, and is never passed over in silence."""

import json
from pathlib import Path

import pytest

from tests.support import Sandbox, result
from tests.tilelang.conftest import isolated


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    box = isolated(Sandbox(tmp_path_factory.mktemp("probe")))
    return json.loads(result(box.python(Path(__file__).with_name("seam_probe.py"), CUDA_VISIBLE_DEVICES="")))


def test_each_seam_that_raises_gives_the_answer_one_warning_and_a_line_in_the_trace(answers):
    seams = answers["seams"]
    assert {"ir.text_of", "gathering.gather", "binaries.load", "binaries.export", "loader.Loader.load"} <= seams.keys()
    # TileLang asks this one about a target's name before the load starts.
    assert seams.pop("targets._normalize") == [7.0, 1, ["cache"]]
    assert {seam: found for seam, found in seams.items() if found != [7.0, 1, ["framework"]]} == {}


def test_a_fault_is_a_miss(answers):
    assert "KCACHE_JIT is 'error'" in answers["banned"] and "ZeroDivisionError" in answers["banned"]


def test_a_compilers_error_reaches_the_program_as_it_is(answers):
    assert answers["their error"] == ["Compilation Failed", 0]


def test_patches_go_in_whole_or_not_at_all(answers):
    assert answers["undone"] is True
