import pytest

from tests.guards import GUARDS
from tests.support import REPO


@pytest.mark.parametrize("guard", GUARDS, ids=lambda guard: guard.fault)
def test_the_list_of_guards_matches_the_source(guard):
    file, test = guard.test.split("::")
    assert (REPO / "hatch_kernels" / guard.file).read_text().count(guard.old) == 1
    assert f"def {test}(" in (REPO / "tests" / file).read_text()
