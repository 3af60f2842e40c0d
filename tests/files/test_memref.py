"""hatch_kernels.memref against the np_to_memref that comes with MLIR."""

import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba_cuda_mlir._mlir.runtime import np_to_memref as upstream

from hatch_kernels import KernelError, memref

DTYPES = [*map(np.dtype, "?bBhHiIqQefdFD"), np.dtype(ml_dtypes.bfloat16), np.dtype(ml_dtypes.float8_e5m2)]


@st.composite
def views(draw):
    """Of rank 0 to 5: sliced with any step, transposed, perhaps broadcast, and sometimes empty."""
    dtype, shape = draw(st.sampled_from(DTYPES)), draw(st.lists(st.integers(1, 5), max_size=4))
    whole = (np.arange(np.prod(shape, dtype=int)) % 97).astype(dtype).reshape(shape)
    steps = st.sampled_from([1, 2, 3, -1, -2])
    part = whole[*(slice(draw(st.none() | st.integers(0, size)), None, draw(steps)) for size in shape), ...]
    part = part.transpose(draw(st.permutations(range(len(shape)))))
    return np.broadcast_to(part, (3, *part.shape)) if draw(st.booleans()) else part


def layout(descriptor):
    return [(name, getattr(type(descriptor), name).offset, ctypes.sizeof(kind)) for name, kind in descriptor._fields_]


@settings(max_examples=1000)
@given(views())
def test_descriptors_match_upstreams_byte_for_byte(array):
    ours, theirs = memref.get_ranked_memref_descriptor(array), upstream.get_ranked_memref_descriptor(array)
    assert bytes(ours) == bytes(theirs)
    assert layout(ours) == layout(theirs)
    assert np.dtype(ours.aligned._type_) == np.dtype(theirs.aligned._type_)

    ours, theirs = memref.get_unranked_memref_descriptor(array), upstream.get_unranked_memref_descriptor(array)
    assert (layout(ours), ours.rank) == (layout(theirs), theirs.rank)
    size = 24 + 16 * array.ndim
    assert ctypes.string_at(ours.descriptor, size) == ctypes.string_at(theirs.descriptor, size)


@settings(max_examples=300)
@given(views(), st.integers(-9, 9))
def test_upstreams_descriptors_come_back_as_views(array, offset):
    ranked = upstream.get_ranked_memref_descriptor(array)
    ranked.aligned, ranked.offset = memref.move_aligned_ptr_by_offset(ranked.aligned, -offset), offset
    unranked = upstream.UnrankedMemRefDescriptor(array.ndim, ctypes.addressof(ranked))
    for back in (
        memref.ranked_memref_to_numpy(ctypes.pointer(ranked)),
        memref.unranked_memref_to_numpy(ctypes.pointer(unranked), array.dtype),
    ):
        assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
        assert not array.size or (back.ctypes.data, back.strides) == (array.ctypes.data, array.strides)


def test_it_has_each_of_upstreams_names():
    theirs = {name for name, value in vars(upstream).items() if getattr(value, "__module__", "") == upstream.__name__}
    assert len(theirs) > 10 and theirs <= set(vars(memref))


def test_a_view_keeps_the_array_alive():
    array = np.arange(5.0)
    alive = weakref.ref(array)
    view = memref.unranked_memref_to_numpy(ctypes.pointer(memref.get_unranked_memref_descriptor(array)), float)
    del array
    gc.collect()
    assert alive() is not None and list(view) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1.0], "not from list"),
        (np.zeros(2, object), "cannot hold the dtype object"),
        (np.zeros(2, ">f4"), "cannot hold the dtype >f4"),
        (np.zeros(2, "U3"), "cannot hold the dtype <U3"),
        (np.zeros(2, "f4, i1")["f0"], "not multiples of 4"),
    ],
)
def test_what_no_memref_can_describe_is_an_error(value, message):
    with pytest.raises(KernelError, match=message):
        memref.get_ranked_memref_descriptor(value)
