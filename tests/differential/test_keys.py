"""Random programs: when the code differs, so does the key. ``python -m tests.differential`` runs far more of them."""

import itertools

import pytest
import warp as wp
from warp._src import context

import hatch_kernels
from tests.differential.comparing import compare, outcome_of, run
from tests.differential.programs import Writer
from tests.support import result


@pytest.fixture(scope="module", autouse=True)
def _loader(tmp_path_factory):
    hatch_kernels.activate()
    wp.config.kernel_cache_dir = str(tmp_path_factory.mktemp("warp"))
    wp.init()


def test_different_code_has_different_keys():
    report = compare(2000)
    print(report)
    assert not report.stale, "\n".join(report.stale[0])
    assert report.differing > report.pairs / 3 and 0 < report.keyed_by_source < report.programs / 2


def test_it_finds_the_holes_of_the_first_scheme():
    assert len(compare(500, unchecked_first_scheme=True).stale) > 10


def test_a_program_has_the_same_key_each_time():
    texts = [program.with_value(program.values[0]) for program in (Writer(seed).program(1) for seed in range(100))]
    pairs = [[outcome_of(text, "cpu", False) for _ in range(2)] for text in texts]
    built = [(one.stored, two.stored) for one, two in pairs if one]
    assert len(built) > 50 and all(one == two for one, two in built)


def test_kernels_with_different_code_are_not_merged_in_one_process():
    compared = 0
    for seed in range(150):
        program = Writer(seed).program(3)
        if program.is_late and "unique" in program.text:  # The two are one kernel at the time when Warp decides that.
            continue
        for texts in itertools.combinations(map(program.with_value, program.values), 2):
            one, two = (outcome_of(text, "cpu", True) for text in texts)
            if one and two and one.code != two.code:
                kernels = [run(text, new_process=not number).kernel for number, text in enumerate(texts)]
                options = kernels[0].module.resolve_options(wp.config)
                assert len(context.ModuleHasher(kernels, options).unique_kernels) == 2, "\n".join(texts)
                compared += 1
    assert compared > 100


def test_a_key_from_source_follows_neither_the_hash_seed_nor_the_order_of_imports(box):
    script = """
        import sys, hatch_kernels, warp as wp
        hatch_kernels.activate()
        from hatch_kernels.frameworks.warp.modules import WarpModule

        def make():
            @wp.func
            def twice(x: float):
                return x + x
            return twice

        twice = [make() for _ in range(int(sys.argv[1]))][-1]

        @wp.struct
        class Body:
            mass: float
            law = twice

        @wp.kernel
        def pull(body: Body, out: wp.array(dtype=float), n: int):
            for first in range(2):
                for second in range(2):
                    for third in range(2):
                        for step in range(n):
                            first += 1
                            second += 1
                            third += 1
                        out[first + second + third] = body.law(body.mass)

        wp.init()
        found = WarpModule(pull.module)
        print("RESULT", found.spec("cpu", 1).key, found.is_keyed_by_source(1))
    """
    results = {result(box.python(box.write(f"{n}/a.py", script), n, PYTHONHASHSEED=n)) for n in (1, 2, 3)}
    assert len(results) == 1 and results.pop().endswith("True")
