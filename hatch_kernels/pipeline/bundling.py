"""Writing a bundle."""

import functools
import itertools
import lzma
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import hatch_kernels
from hatch_kernels.common import documents, layout, seals
from hatch_kernels.common.errors import BuildError
from hatch_kernels.common.text import format_size
from hatch_kernels.core import bundle
from hatch_kernels.core.bundle import Entry, Manifest, Pack, Stored
from hatch_kernels.core.targets import CPU
from hatch_kernels.core.variants import MAIN_PART, Payload, Variant
from hatch_kernels.pipeline.settings import job_count
from hatch_kernels.stores.store import Held

_SMALLEST_DICTIONARY = 4096
_LARGEST_DICTIONARY = 32 << 20
#: A GPU's instructions have this many bytes, so a byte's position says much about its value.
_INSTRUCTION_SIZE = 16
_BY_POSITION = {"pb": 4, "lp": 2, "lc": 2}


@dataclass(frozen=True)
class Written:
    """A bundle that has just been written."""

    folder: Path
    variants: list[Variant]
    #: Each module's compressed size.
    sizes: Counter[str]

    @property
    def size(self) -> int:
        """The size of all its files."""
        return sum(path.stat().st_size for path in self.folder.iterdir())

    def files(self, home: str) -> dict[str, Path]:
        """Return its files, by their names in a wheel that keeps it in the folder ``home``."""
        return {f"{home}/{path.name}": path for path in sorted(self.folder.iterdir())}

    def check_size(self, limit: int | None) -> None:
        """Raise ``BuildError``, naming the largest modules, if it is larger than the limit."""
        if limit is None or self.size <= limit:
            return
        largest = [f"{name} ({format_size(size)})" for name, size in self.sizes.most_common(5)]
        raise BuildError(
            f"The kernels take {format_size(self.size)}, and max-size is {format_size(limit)}. "
            f"The largest modules are {', '.join(largest)}. "
            "Use `exclude`, `overrides` or `kcache split`."
        )


class _Place(NamedTuple):
    """What tells two variants of a bundle apart. They are sorted by it."""

    key: str
    order: tuple[int, int, str]
    target: str
    platform: str
    #: The major version of the oldest driver that loads it. No driver loads a later one's code.
    driver: int
    python: str
    features: tuple[str, ...]


class _Packed(NamedTuple):
    pack: Pack
    variants: list[Variant]


def write_bundle(
    folder: Path,
    held: Iterable[Held],
    packages: Sequence[str],
    companions: Mapping[str, str] | None = None,
) -> Written:
    """Write a bundle.

    Args:
        folder: It must not exist yet.
        held: The binaries and memos. Of two that take the same place, the later is kept.
        packages: The import names whose activation brings the bundle in.
        companions: The distribution that holds each family of targets that was split off.

    Raises:
        BuildError: The manifest would be too large to read.
    """
    groups = _with_neighbours(_in_packs(held))
    folder.mkdir(parents=True)
    with ThreadPoolExecutor(job_count()) as threads:
        packs = list(threads.map(functools.partial(_write_pack, folder), groups))
    manifest = seals.seal(bundle.FORMAT, _manifest_of(packs, companions or {}))
    if len(manifest) > bundle.MAX_MANIFEST_SIZE:
        limit = format_size(bundle.MAX_MANIFEST_SIZE)
        raise BuildError(f"The manifest would be past its limit of {limit}.")
    (folder / layout.MANIFEST).write_bytes(manifest)
    (folder / layout.PACKAGES).write_bytes("".join(f"{name}\n" for name in packages).encode())

    sizes = Counter[str]()
    for pack, variants in packs:
        sizes += _shares(variants, (folder / pack.file).stat().st_size)
    return Written(folder, [variant for each in packs for variant in each.variants], sizes)


def _place(variant: Variant) -> _Place:
    fit = variant.fit
    driver, _ = fit.driver or (0, 0)
    key, target = variant.spec.key, fit.target
    return _Place(key, target.order, target, fit.platform, driver, fit.python, fit.features)


def _in_packs(held: Iterable[Held]) -> list[list[Held]]:
    """Group variants by module, kind of device and framework version. A key stays in one group."""
    by_place = {_place(each.variant): each for each in held}
    groups: dict[tuple[str, ...], list[Held]] = defaultdict(list)
    group_of_key: dict[str, tuple[str, ...]] = {}
    for place in sorted(by_place):
        spec = by_place[place].variant.spec
        group = group_of_key.setdefault(place.key, (spec.module, spec.kind, spec.framework_version))
        groups[group].append(by_place[place])
    return _joined([groups[group] for group in sorted(groups)])


def _joined(groups: Iterable[list[Held]]) -> list[list[Held]]:
    """Join a module's groups for those versions that have a binary in common, to keep it once."""
    joined: dict[tuple[str, str], list[list[Held]]] = defaultdict(list)
    for group in groups:
        spec = group[0].variant.spec
        earlier = joined[spec.module, spec.kind]
        binaries = _binaries_in(group)
        sharing = [each for each in earlier if not binaries.isdisjoint(_binaries_in(each))]
        earlier[:] = [each for each in earlier if binaries.isdisjoint(_binaries_in(each))]
        earlier.append([*itertools.chain.from_iterable(sharing), *group])
    return [group for groups in joined.values() for group in groups]


def _with_neighbours(groups: Iterable[list[Held]]) -> list[list[Held]]:
    """Join small modules for GPUs with those next to them by name, as they have much in common.

    A processor's modules stay apart, since a program may load hundreds in no order.
    """
    packs: list[list[Held]] = []
    open_packs: dict[tuple[str, str], list[Held]] = {}
    for group in groups:
        spec = group[0].variant.spec
        sort = (spec.kind, spec.framework_version)
        pack = open_packs.get(sort)
        if pack and _unpacked_size([*pack, *group]) <= bundle.SMALL_PACK_SIZE:
            pack += group
            continue
        packs.append(group)
        if spec.kind != CPU and _unpacked_size(group) < bundle.SMALL_PACK_SIZE:
            open_packs[sort] = group
    return packs


def _unpacked_size(held: Iterable[Held]) -> int:
    parts = {part.sha256: part.size for each in held for part in each.variant.parts.values()}
    return sum(size + -size % _INSTRUCTION_SIZE for size in parts.values())


def _shares(variants: Iterable[Variant], size: int) -> Counter[str]:
    """Divide a pack's size among its modules, by the size of their code."""
    code = Counter[str]()
    for variant in variants:
        code[variant.spec.module] += max(1, variant.size)
    return Counter({module: size * own // code.total() for module, own in code.items()})


def _binaries_in(group: Iterable[Held]) -> set[str]:
    return {each.variant.parts[MAIN_PART].sha256 for each in group if not each.variant.spec.topic}


def _write_pack(folder: Path, held: Sequence[Held]) -> _Packed:
    """Compress some variants as one file. Being alike, they take little more than one."""
    payload = Payload()
    options = {"id": lzma.FILTER_LZMA2, "preset": 6}
    if held[0].variant.spec.kind != CPU:
        payload = Payload(_INSTRUCTION_SIZE)
        options |= _BY_POSITION
    variants = [payload.add(each.read()) for each in held]
    dictionary = max(_SMALLEST_DICTIONARY, min(len(payload.data), _LARGEST_DICTIONARY))
    data = lzma.compress(payload.data, filters=[options | {"dict_size": dictionary}])
    sha256 = documents.digest(data)
    pack = Pack(f"{sha256[:16]}.xz", sha256, len(payload.data))
    (folder / pack.file).write_bytes(data)
    return _Packed(pack, variants)


def _manifest_of(packs: Iterable[_Packed], companions: Mapping[str, str]) -> Manifest:
    entries = []
    versions: dict[str, set[str]] = defaultdict(set)
    for pack, variants in packs:
        by_key: dict[str, list[Variant]] = defaultdict(list)
        for variant in variants:
            by_key[variant.spec.key].append(variant)
            if not variant.spec.topic:  # A memo may say that this version cannot be served.
                versions[variant.spec.framework].add(variant.spec.framework_version)
        for key, same in by_key.items():
            stored = tuple(Stored(variant.fit, variant.parts) for variant in same)
            entries.append(Entry(key, same[0].spec, pack, stored))
    return Manifest(
        generator=f"hatch-kernels {hatch_kernels.__version__}",
        frameworks={name: tuple(sorted(found)) for name, found in sorted(versions.items())},
        companions=dict(companions),
        entries=tuple(entries),
    )
