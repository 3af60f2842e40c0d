"""The files that Warp's compilers read: an edited one is never served stale, by whatever way it is reached."""

import pytest

from tests.integration.programs import ACTIVATE, warnings_in
from tests.integration.test_cuda import on_gpu
from tests.support import result

MODULE = """
import os
import warp as wp

HERE = os.path.dirname(os.path.abspath(__file__))
FOLDER = os.path.join(HERE, "include")
BUILD_OPTIONS = wp.ModuleBuildOptions(extra_cpu_include_dirs=[FOLDER], extra_cuda_include_dirs=[FOLDER])
IN_FOLDERS = {{"extra_build_options": BUILD_OPTIONS}}
wp.set_module_options({{"enable_backward": False, **{options}}})

@wp.func_native({snippet!r} + "\\nreturn GAIN;")
def gain() -> float: ...

@wp.kernel
def store(out: wp.array(dtype=float)):
    out[0] = gain()

def run(device="cpu"):
    out = wp.zeros(1, dtype=float, device=device)
    wp.launch(store, 1, [out], device=device)
    return out.numpy()[0]
"""
SPELLED = "#define TEXT(x) #x\n#define FILE_OF(x) TEXT(x.h)\n#include FILE_OF(gain)"
ROUTES = {
    "-I": ('{"cpu_compiler_flags": "-I" + FOLDER}', '#include "gain.h"'),
    "-isystem": ('{"cpu_compiler_flags": "-isystem " + FOLDER}', "#include <gain.h>"),
    "-include": ('{"cpu_compiler_flags": "-include " + FOLDER + "/gain.h"}', ""),
    "-D": ('{"cpu_compiler_flags": "-DNAME=<gain.h> -I " + FOLDER}', "#include NAME"),
    "a continued line and a comment": ("IN_FOLDERS", '#/* */inc\\\nlude "gain.h"'),
    "stringified": ("IN_FOLDERS", SPELLED),
}
USE = f"{ACTIVATE}import pkg; print('RESULT', pkg.run())"


def package(route):
    options, snippet = ROUTES.get(route, route)
    text = MODULE.format(options=options, snippet=snippet)
    return {"pkg/__init__.py": text, "pkg/include/gain.h": "#define GAIN 2.0f\n"}


@pytest.mark.parametrize("route", ROUTES)
def test_a_header_travels_and_an_edit_is_seen(box, route):
    box.unpack(box.embed(box.wheel(package(route)), "--targets", "cpu")[0])
    results = [result(box.python("-c", USE))]
    for gain in ("3.0f", "3.0f", "4.0f"):
        box.write("site/pkg/include/gain.h", f"#define GAIN {gain}\n")
        results.append(result(box.python("-c", USE)))
    assert results == ["2.0", "3.0", "3.0", "4.0"] and box.sources() == ["wheel", "jit", "cache", "jit"]


def test_nvrtc_reads_the_working_folder_first(box):
    box.unpack(box.embed(box.wheel(package("stringified")), "--targets", "sm_90")[0])
    app = box.write("app.py", "import pkg; pkg.run('cuda:0')")
    on_gpu(box, 90, app)
    for gain in ("3.0f", "4.0f"):
        box.write("gain.h", f"#define GAIN {gain}\n")
        on_gpu(box, 90, app)
    assert box.sources() == ["wheel", "jit", "jit"]


def test_what_reads_a_file_outside_its_key_is_not_kept(box):
    options = '{"cpu_compiler_flags": "-internal-isystem " + FOLDER}'  # A flag that the key does not follow.
    wheel = box.wheel(package((options, "#include <gain.h>")))
    box.unpack(wheel)
    assert result(box.python("-c", USE)) == "2.0"
    box.write("site/pkg/include/gain.h", "#define GAIN 3.0f\n")
    assert result(box.python("-c", USE)) == "3.0"
    assert [(load["source"], "gain.h" in load["reason"]) for load in box.loads()] == [("framework", True)] * 2
    assert "gain.h, which its key does not hold" in box.embed(wheel, "--targets", "cpu", status=1)[1]


def test_what_changes_during_a_compile_is_not_kept(box):
    box.unpack(box.wheel(package("-I")))
    edit = """
from warp._src import build
def edit_then_build(*args, build_cpu=build.build_cpu, **kwargs):
    open("site/pkg/include/gain.h", "w").write("#define GAIN 3.0f")
    build_cpu(*args, **kwargs)
build.build_cpu = edit_then_build
"""
    assert result(box.python("-c", USE.replace("import pkg", f"{edit}import pkg"))) == "3.0"
    box.write("site/pkg/include/gain.h", "#define GAIN 2.0f\n")
    assert result(box.python("-c", USE)) == "2.0" and box.sources() == ["framework", "jit"]


def test_a_damaged_lto_file_is_compiled_again(box):
    program = """
        import hashlib, types, hatch_kernels, warp as wp
        from warp._src import build
        hatch_kernels.activate()
        wp.init()
        builder = types.SimpleNamespace(ltoirs={}, ltoirs_decl={})
        _, data = build.build_lto_dot(2, 2, 2, *[wp.float32] * 3, *["rowmajor"] * 3, 90, 32, builder)
        print("RESULT", len(data))
    """
    app = box.write("a.py", program)
    size = result(box.python(app))
    [kept] = box.root.glob("warp-cache/*/lto/*.lto")
    written = kept.stat().st_mtime_ns
    assert result(box.python(app)) == size and kept.stat().st_mtime_ns == written
    kept.write_bytes(kept.read_bytes()[:-1])
    done = box.python(app)
    assert result(done) == size == str(kept.stat().st_size) and not warnings_in(done)


def test_an_lto_file_that_another_process_wrote_meanwhile_stays_and_is_not_trusted(box):
    program = """
        import pathlib, hatch_kernels, warp as wp
        from warp._src import build
        hatch_kernels.activate()
        wp.init()
        folder = pathlib.Path(build.get_lto_cache_dir())
        folder.mkdir()
        kept = folder / f"{build.hash_symbol('symbol')[: build.LTO_CACHE_KEY_LENGTH]}.lto"

        def compile_lto(paths):
            pathlib.Path(paths[".lto"]).write_bytes(b"ours")
            kept.write_bytes(b"theirs")
            return True, {".lto": b"ours"}

        rounds = [(build._build_lto_base("symbol", compile_lto, None)[1], kept.read_bytes()) for _ in range(2)]
        print("RESULT", *(each.decode() for pair in rounds for each in pair))
    """
    assert result(box.python(box.write("a.py", program))) == "ours theirs ours ours"
