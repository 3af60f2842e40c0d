"""What a build sees of a Warp program on the simulated GPU, and what it says that it cannot see."""

import json
import shutil
from pathlib import Path

import pytest

from tests.simulation.library import pack, runs


def test_values_are_those_of_the_processor(box):
    script = shutil.copy(Path(__file__).with_name("warp_values.py"), box.root)
    done = box.kcache("pack", "--name", "app", "--targets", "h100", "--strict", "--", script, "gpu.json")
    box.python(script, "cpu.json")
    gpu, cpu = (json.loads((box.root / name).read_text()) for name in ("gpu.json", "cpu.json"))
    assert (gpu["device"], cpu["device"]) == ("cuda:0", "cpu")
    assert gpu["values"] == cpu["values"]
    assert [gpu["values"][name] for name in ("before the graph", "graph", "graph again")] == [[0], [110], [0]]
    assert gpu["values"]["a whole block"] == [496] and gpu["values"]["geometry"] == pytest.approx([3, 3, 3, 4])
    assert runs(done.stderr) == ["h100"]


def test_the_device_is_a_gpu_however_the_program_asks(box):
    program = """
        import os
        device = zero().device
        assert device.is_cuda and not device.is_cpu and wp.is_cuda_available()
        assert {str(device), device.alias, str(wp.get_device("cuda")), str(wp.get_stream().device)} == {"cuda:0"}
        assert [str(each) for each in wp.get_devices()] == ["cpu", "cuda:0"] and device != wp.get_device("cpu")
        assert zero("cpu").device.is_cpu and hasattr(zero(), "__cuda_array_interface__")
        assert "CUDA_VISIBLE_DEVICES" not in os.environ
        assert (device.name, device.arch, device.sm_count) == ("NVIDIA L4", 89, 58)
        side = wp.Stream()
        with wp.ScopedCapture() as capture, wp.ScopedStream(side):
            assert side.is_capturing
            launch("forked", out := zero())
        wp.capture_launch(capture.graph)
        assert out.numpy()[0] == 1 and not side.is_capturing
    """
    assert pack(box, program, "l4", "--strict")[0] == {("forked", 256, "sm_89")}


def test_both_paths_are_shipped_and_so_are_branches_that_data_takes_or_could_take(box):
    program = """
        launch("first", out := zero(), block_dim=50)
        if not out.device.is_cuda:
            launch("processor")
        elif out.numpy()[0] == 1:
            launch("by_data", block_dim=64)
            wp.capture_if(out, on_false=lambda: launch("not_taken", out))
            assert out.numpy()[0] == 1
            launch("helper", zero("cpu"))
    """
    variants, log = pack(box, program, "cpu,sm_80,sm_90", "--strict")
    on_gpus = [("first", 50), ("by_data", 64), ("not_taken", 256), ("helper", 256)]
    assert variants == {
        *((*module, target) for module in on_gpus for target in ("sm_80", "sm_90")),
        *((name, 1, "cpu") for name in ("first", "processor", "helper")),
    }
    assert runs(log) == ["a100"]


def test_it_runs_once_for_each_value_that_the_program_reads(box):
    program = """
        launch("before")
        launch(f"shared{wp.get_device().max_shared_memory_per_block // 1024}")
    """
    variants, log = pack(box, program, "a10,l4,h100,h100-pcie")
    assert runs(log) == ["a10", "h100"]
    assert {(name, target) for name, _, target in variants} == {
        *(("before", target) for target in ("sm_86", "sm_89", "sm_90")),
        *[("shared99", "sm_86"), ("shared99", "sm_89"), ("shared227", "sm_90")],
    }


def test_two_gpus_of_one_architecture_differ_and_one_that_stops_is_named(box):
    program = """
        count = wp.get_device().sm_count if wp.is_cuda_available() else 0
        assert count != 40, "too small"
        launch(f"on{count}")
    """
    variants, log = pack(box, program, "t4,h100,sm_90:114")
    assert {(name, target) for name, _, target in variants} == {
        *[("on132", "sm_90"), ("on114", "sm_90"), ("on0", "sm_75"), ("on0", "sm_90")]
    }
    assert "On a simulated t4, `app.py` stopped early" in log and "too small" in log


def test_a_value_from_a_skipped_launch_is_reported_only_if_it_is_read(box):
    program = """
        wp.launch(for_gpus, 1, [out := zero()])
        with wp.ScopedCapture() as capture:
            wp.capture_while(wp.ones(1, dtype=int), lambda: wp.launch(for_gpus, 1, [out]))
        wp.capture_launch(capture.graph)
    """
    assert pack(box, program, "h100", "--strict")[0] == {("for_gpus", 256, "sm_90")}
    assert [row["memo"] for row in box.kcache_json("list") if "memo" in row] == ["for-gpus-alone"]
    shutil.rmtree(box.root / "dist")
    variants, log = pack(box, program + "    out.numpy()", "h100", "--strict", status=1)
    assert not variants and "could not know the results of for_gpus_" in log and "kcache record" in log


def test_a_warm_up_that_keeps_to_one_device_is_reported(box):
    variants, log = pack(box, "launch('named', zero('cpu'), block_dim=64)", "h100")
    assert variants == {("named", 64, "sm_90")} and "ran all its kernels on the processor" in log
    variants, log = pack(box, "launch('named', zero('cuda:0'), block_dim=64)", "cpu,h100")
    assert variants == {("named", 64, "sm_90")} and "seems to need a GPU" in log


def test_only_a_run_between_others_with_no_open_file_skips_its_finalizers(box):
    program = """
        import os, subprocess, sys
        class Finalized:
            def __del__(self, make=os.mkdir, name=f"finalized {wp.get_device().arch}{''.join(sys.argv[1:])}"):
                make(name)
        kept = Finalized()
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, " child"], check=True)
            launch("any")
            if wp.get_device().arch == 89:
                left_open = open("left open", "w")
                left_open.write("whole")
    """
    _, log = pack(box, program, "t4,a100,l4,h100")
    assert runs(log) == ["t4", "a100", "l4", "h100"]
    finalized = {path.name.removeprefix("finalized ") for path in box.root.glob("finalized *")}
    assert finalized == {"75", "89", "90", "75 child", "80 child", "89 child", "90 child"}
    assert (box.root / "left open").read_text() == "whole"
