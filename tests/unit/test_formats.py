"""Bundles, recordings and cache entries: whatever is in them, reading ends in a result or in our own error."""

import contextlib
import json
import lzma
import shutil
import sys
import tracemalloc
import types
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hatch_kernels.common import documents, seals
from hatch_kernels.common.errors import BuildError, FormatError
from hatch_kernels.core import bundle
from hatch_kernels.core.machines import Machine
from hatch_kernels.core.misses import explain_miss
from hatch_kernels.core.recipes import Recipe, Toolchain
from hatch_kernels.pipeline import recording
from hatch_kernels.pipeline.plan import Plan
from hatch_kernels.pipeline.replay import replay
from hatch_kernels.pipeline.report import Report
from hatch_kernels.stores import entries
from tests import toy
from tests.support import REPO

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["../x", "sm_90", "cpu", "\0", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


def reseal(document):
    """A sound digest, so that the reader gets as far as what was changed."""
    fields = {name: value for name, value in document.items() if name not in ("format", "sha256")}
    return seals.seal(document.get("format"), types.SimpleNamespace(**fields))


def places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield value, key
        yield from places(child)


@st.composite
def damaged(draw, data):
    if draw(st.integers(0, 4)) == 0:
        start = draw(st.integers(0, len(data)))
        return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, len(data))) :]
    document = json.loads(data)
    spots = list(places(document))
    holder, key = spots[draw(st.integers(0, len(spots) - 1))]
    if draw(st.integers(0, 4)) == 0:
        del holder[key]
    else:
        holder[key] = draw(JSON)
    return reseal(document)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    binaries = [toy.binary("sm_90", driver=(13, 0)), toy.binary("compute_80"), toy.binary("cpu", platform="p")]
    return toy.bundle(tmp_path_factory.mktemp("fuzz") / "bundle", *binaries)


@pytest.fixture(scope="module")
def manifest(folder):
    return (folder / "manifest.json").read_bytes()


@settings(max_examples=1500)
@given(data=st.data())
def test_fuzzed_manifests(folder, manifest, data):
    (folder / "manifest.json").write_bytes(data.draw(damaged(manifest)))
    with contextlib.suppress(FormatError):
        held = bundle.Bundle(folder).shipped
        explain_miss(toy.spec(block_dim=1), Machine("p", 86, (12, 0)), [each.variant for each in held])
        assert all(len(each.read().data) == 64 for each in held)


def a_recording():
    inputs = recording.pack_inputs(Recipe(toy.SPEC, {"source": "text"}))
    module = recording.Recorded(toy.SPEC, ("pkg.solver",), True, {"pkg.gone": "", "./app.py": ""}, None, inputs)
    return seals.seal(recording.FORMAT, recording.Recording("p", ("A GPU (sm_90)",), {"pkg": ""}, (module,)))


@settings(max_examples=1000)
@given(data=damaged(a_recording()))
def test_fuzzed_recordings(folder, data):
    (folder.parent / "recording").write_bytes(data)
    plan = Plan(str(folder.parent), toolchains={"toy": Toolchain("toy", "1.0", archs=(90,))}, targets=("sm_90",))
    with contextlib.suppress(FormatError, BuildError):
        replay(["recording"], folder.parent, plan, Report())
        found = recording.read_recording(folder.parent / "recording")
        assert all(module.recipe().inputs == {"source": "text"} for module in found.modules)


def test_every_flipped_bit_of_an_entry_is_noticed():
    data = entries.encode(toy.binary(size=8), 1.0)
    for bit in range(8 * len(data)):
        with pytest.raises(FormatError):
            entries.decode((int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)))


def edited(tmp_path, change):
    folder = toy.bundle(tmp_path / "bundle", toy.binary())
    document = json.loads((folder / "manifest.json").read_bytes())
    change(document)
    (folder / "manifest.json").write_bytes(reseal(document))
    return folder


@pytest.mark.parametrize("name", ["../0123456789abcdef.xz", "/etc/passwd", "C:\\x.xz", "a/0123456789abcdef.xz"])
def test_a_path_outside_the_bundle(tmp_path, name):
    folder = edited(tmp_path, lambda document: document["entries"][0]["pack"].update(file=name))
    with pytest.raises(FormatError, match="no file of a bundle"):
        bundle.Bundle(folder).find(toy.SPEC.key)


def test_a_size_past_the_limit(tmp_path):
    folder = edited(tmp_path, lambda document: document["entries"][0]["pack"].update(size=10**15))
    with pytest.raises(FormatError, match="past the limit"):
        bundle.Bundle(folder).find(toy.SPEC.key)


def test_huge_files_are_refused_in_little_memory(tmp_path):
    bomb = lzma.compress(bytes(100_000_000), preset=0)
    pack = {"sha256": documents.digest(bomb), "size": len(bomb)}
    folder = edited(tmp_path, lambda document: document["entries"][0]["pack"].update(pack))
    next(folder.glob("*.xz")).write_bytes(bomb)
    [shipped] = bundle.Bundle(folder).shipped
    with open(folder / "manifest.json", "wb") as file:
        file.truncate(300_000_000)
    tracemalloc.start()
    for read, message in [
        (shipped.read, "does not match its digest"),
        (lambda: bundle.Bundle(folder), "larger than the limit of 64.0 MB"),
        (lambda: recording.read_recording(folder / "manifest.json"), "larger than the limit of 256.0 MB"),
    ]:
        with pytest.raises(FormatError, match=message):
            read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("data", [b"[" * 100_000, b"[]," * 5_000_000, b"9" * 10_000])
def test_json_that_strains_the_parser(data):
    with pytest.raises(FormatError):
        seals.unseal(1, bundle.Manifest, data)


def test_a_later_format_says_so(tmp_path):
    with pytest.raises(FormatError, match=r"format 2.*upgrade hatch-kernels"):
        bundle.Bundle(edited(tmp_path, lambda document: document.update(format=2)))


def test_a_manifest_that_was_changed_and_is_still_json(tmp_path):
    path = toy.bundle(tmp_path / "bundle", toy.binary("x86-64-v4")) / "manifest.json"
    path.write_bytes(path.read_bytes().replace(b"x86-64-v4", b"x86-64-v3"))
    with pytest.raises(FormatError, match="do not match its digest"):
        bundle.Bundle(path.parent)


def test_a_recording_that_git_gave_crlf(tmp_path):
    (tmp_path / "r").write_bytes(b"\xef\xbb\xbf" + a_recording().replace(b"\n", b"\r\n"))
    assert recording.read_recording(tmp_path / "r").targets == {"sm_90"}


STORED = sorted((REPO / "tests/stored").glob("**/recording*/*.json"))


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("path", [None, *STORED], ids=lambda path: path.stem if path else "new")
def test_a_recording_that_a_formatter_rewrote(tmp_path, path, sort_keys):
    (tmp_path / "r").write_bytes(path.read_bytes() if path else a_recording())
    whole = recording.read_recording(tmp_path / "r")
    text = json.dumps(json.loads((tmp_path / "r").read_bytes()), indent="\t", sort_keys=sort_keys)
    (tmp_path / "r").write_text(text)
    assert recording.read_recording(tmp_path / "r") == whole
    (tmp_path / "r").write_text(text.replace('"used": true', '"used": false', 1))
    with pytest.raises(FormatError, match="do not match its digest"):
        recording.read_recording(tmp_path / "r")


@pytest.mark.skipif(sys.platform != "linux", reason="it sets a limit on the address space")
@pytest.mark.parametrize(("sealed", "message"), [(False, "match its digest"), (True, "more memory than this process")])
def test_a_large_manifest_under_a_memory_limit(box, sealed, message):
    data = b'{"format": 1, "sha256": "' + b"0" * 64 + b'", "x": [' + b'"ab",' * 8_000_000 + b"1]}\n"
    box.write("big/manifest.json", data.replace(b"0" * 64, documents.digest(data).encode()) if sealed else data)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28))"
    done = box.python("-c", f"import hatch_kernels as hk; {limit}; print(hk.list_kernels())", KCACHE_PATH="big")
    assert done.stdout == "[]\n" and message in done.stderr


def test_a_damaged_zip(tmp_path):
    folder = toy.bundle(tmp_path / "bundle", toy.binary())
    archive = Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "bundle"))
    assert bundle.Bundle(archive / "bundle").shipped[0].read().data == toy.binary().data
    with pytest.raises(FormatError, match="larger than the limit"):
        documents.read_limited(archive / "bundle/manifest.json", (folder / "manifest.json").stat().st_size - 1)
    archive.write_bytes(archive.read_bytes().replace(b"manifest.json", b"manifest.json\xff", 1))
    with pytest.raises(FormatError, match=r"manifest\.json cannot be used"):
        bundle.Bundle(archive / "bundle")


def test_equal_binaries_are_stored_once(tmp_path):
    portable = toy.binary("cpu", size=5000)
    level = type(portable)(portable.spec, toy.binary("x86-64-v3").fit, portable.parts)
    held = bundle.Bundle(toy.bundle(tmp_path / "bundle", portable, level)).shipped
    assert [(each.pack.size, each.read().data) for each in held] == [(5000, portable.data)] * 2


def test_small_modules_for_gpus_share_packs_of_a_bounded_size(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "SMALL_PACK_SIZE", 2500)
    binaries = []
    for target, kind in (("sm_90", "cuda"), ("cpu", "cpu")):
        for number, size in enumerate([1000, 3000, 1001, 1002]):
            binaries.append(
                toy.binary(target, of=toy.spec(code=str(number), module=f"m{number}", kind=kind), size=size)
            )
    shipped = bundle.Bundle(toy.bundle(tmp_path / "bundle", *binaries)).shipped
    packs = {each.pack: [] for each in shipped}
    for each in shipped:
        packs[each.pack].append(f"{each.variant.spec.module} {each.variant.fit.target}")
    assert [modules for modules in packs.values() if len(modules) > 1] == [["m0 sm_90", "m2 sm_90"]]
    assert sorted(each.read().data for each in shipped) == sorted(each.data for each in binaries)


def test_a_gpus_binaries_start_where_an_instruction_does_and_a_small_pack_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "SMALL_PACK_SIZE", 40)
    binaries = [toy.binary(of=toy.spec(code=name, module=name), size=9) for name in "abcd"]
    shipped = bundle.Bundle(toy.bundle(tmp_path / "bundle", *binaries)).shipped
    assert [each.variant.parts["binary"].offset for each in shipped] == [0, 16, 0, 16]
    assert [each.read().data for each in shipped] == [each.data for each in binaries]


def test_what_format_1_stored_still_opens():
    """These files were written by the first release, and are never written again."""
    stored = REPO / "tests/stored/1"
    assert [each.read().data for each in bundle.Bundle(stored / "bundle").find(toy.SPEC.key)] == [toy.binary().data]
    assert entries.read(stored / "sm_90.entry").data == toy.binary().data
    assert recording.read_recording(stored / "recording.json").modules[0].recipe().inputs == {"source": "text"}


def test_a_later_attribute_of_a_fit_is_not_lost_in_a_copy(box, kcache):
    folder = toy.bundle(box.root / "bundle", toy.binary("cpu"), toy.binary("sm_90"))
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["entries"][0]["variants"][0]["fit"]["multiprocessors"] = 132
    (folder / "manifest.json").write_bytes(seals.seal(1, manifest))
    wheel = box.wheel({f"_hatch_kernels_pkg/{path.name}": path.read_bytes() for path in folder.iterdir()})
    assert len(kcache("list", wheel, "--json")) == 2
    assert "'multiprocessors', which a copy would lose" in kcache("split", wheel, "--out", box.root / "out", status=1)
