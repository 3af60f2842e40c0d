"""Kernels that try each way in which threads know their place and meet."""

import numpy as np

from tests.files import ir

SHARED = "[0 x i32], [0 x i32] addrspace(3)* @dynamic"
PREAMBLE = "@dynamic = external addrspace(3) global [0 x i32]\n@launches = internal addrspace(1) global i32 40"
LINEAR = """%{0}.1 = mul i32 %{1}.z, %n{1}.y
%{0}.2 = add i32 %{0}.1, %{1}.y
%{0}.3 = mul i32 %{0}.2, %n{1}.x
%{0} = add i32 %{0}.3, %{1}.x
"""
PLACE = f"""{LINEAR.format("thread", "tid")}{LINEAR.format("block", "ctaid")}
%area = mul i32 %ntid.x, %ntid.y
%size = mul i32 %area, %ntid.z
%start = mul i32 %block, %size
%place = add i32 %start, %thread
"""
ATOMICS = {"add": np.add, "max": np.maximum, "min": np.minimum, "and": np.bitwise_and, "xor": np.bitwise_xor}
SHUFFLES, VOTES = ("idx", "up", "down", "bfly"), ("all", "any", "uni", "ballot")
#: Each has a kernel that marks the threads that pass it, and takes i from an offset and the thread's place.
GUARDS = {"slt": np.less, "ult": np.less, "sge": np.greater_equal, "ugt": np.greater, "ne": np.not_equal}


def mapping(name, body, parameters=""):
    """A kernel in which ``body`` turns each thread's %x into its %y."""
    return {
        f"{name}(i32* %values{parameters})": f"{ir.load('x', 'i32', 'values')}{body}\n{ir.store('y', 'i32', 'values')}"
    }


KERNELS = {
    "places(i32* %out)": f"{PLACE}%lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()\n"
    f"%high = shl i32 %place, 5\n%both = or i32 %high, %lane\n{ir.store('both', 'i32', 'out', '%place')}",
    "reverse(i32* %values)": f"""{PLACE}{ir.load("x", "i32", "values", "%place")}
        %top = call i32 @llvm.nvvm.read.ptx.sreg.dynamic_smem_size()
        %end = lshr i32 %top, 2
        %base = sub i32 %end, %size
        %own = add i32 %base, %thread
        %mine = getelementptr {SHARED}, i32 0, i32 %own
        store i32 %x, i32 addrspace(3)* %mine
        call void @llvm.nvvm.barrier0()
        %back = xor i32 %thread, -1
        %other = add i32 %end, %back
        %theirs = getelementptr {SHARED}, i32 0, i32 %other
        %y = load i32, i32 addrspace(3)* %theirs
        {ir.store("y", "i32", "values", "%place")}""",
    "add_floats(float* %total)": "call float @llvm.nvvm.atomic.load.add.f32.p0f32(float* %total, float 1.0)",
    "wrap(i32* %total)": "call i32 @llvm.nvvm.atomic.load.inc.32.p0i32(i32* %total, i32 999)",
    "swap(i32* %total)": """br label %try
        try:
        %seen = phi i32 [0, %entry], [%found, %try]
        %next = add i32 %seen, 3
        %pair = cmpxchg i32* %total, i32 %seen, i32 %next seq_cst seq_cst
        %found = extractvalue {i32, i1} %pair, 0
        %won = extractvalue {i32, i1} %pair, 1
        br i1 %won, label %done, label %try
        done:""",
    "remember(i32* %out)": "%y = atomicrmw add i32 addrspace(1)* @launches, i32 1 monotonic\nstore i32 %y, i32* %out",
    "odd_lanes(i32* %values)": f"""%odd = trunc i32 %i to i1
        br i1 %odd, label %meet, label %done
        meet:
        %mask = call i32 @llvm.nvvm.activemask()
        %y = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 %mask, i32 %i, i32 2, i32 31)
        {ir.store("y", "i32", "values")}br label %done
        done:
        call void @llvm.nvvm.barrier0()""",
    "stuck()": """%odd = trunc i32 %i to i1
        br i1 %odd, label %meet, label %done
        meet:
        call void @llvm.nvvm.bar.warp.sync(i32 -1)
        br label %done
        done:
        call void @llvm.nvvm.barrier0()""",
    "trap(i32 %n)": """%bad = icmp eq i32 %i, %n
        br i1 %bad, label %stop, label %done
        stop:
        call void @llvm.trap()
        unreachable
        done:""",
    "handshake(i32* %flags)": f"""%one = add i32 1, 0
        {ir.store("one", "i32", "flags")}fence seq_cst
        %answer = getelementptr i32, i32* %flags, i32 %nctaid.x
        br label %wait
        wait:
        %seen = load volatile i32, i32* %answer
        %go = icmp ne i32 %seen, 0
        br i1 %go, label %done, label %wait
        done:""",
    **mapping("match", "%y = call i32 @llvm.nvvm.match.any.sync.i32(i32 -1, i32 %x)"),
    **mapping(
        "leave_early",
        "%stays = icmp ne i32 %x, 0\nbr i1 %stays, label %wait, label %leave\nleave:\nret void\nwait:\n"
        "%y = call i32 @llvm.nvvm.barrier0.popc(i32 1)",
    ),
}
for each in ATOMICS:
    KERNELS[f"atomic_{each}(i32* %values, i32* %total)"] = (
        f"{ir.load('x', 'i32', 'values')}atomicrmw {each} i32* %total, i32 %x monotonic"
    )
for each in SHUFFLES:
    shuffle = f"%y = call i32 @llvm.nvvm.shfl.sync.{each}.i32(i32 -1, i32 %x, i32 %operand, i32 %bounds)"
    KERNELS |= mapping(each, shuffle, ", i32 %operand, i32 %bounds")
for each in VOTES:
    kind, widen = ("i32", "bitcast") if each == "ballot" else ("i1", "zext")
    vote = f"%v = call {kind} @llvm.nvvm.vote.{each}.sync(i32 -1, i1 %p)"
    KERNELS |= mapping(each, f"%p = icmp ne i32 %x, 0\n{vote}\n%y = {widen} {kind} %v to i32")
for each in ("popc", "and", "or"):
    KERNELS |= mapping(f"barrier_{each}", f"%y = call i32 @llvm.nvvm.barrier0.{each}(i32 %x)")
for each in GUARDS:
    KERNELS[f"guard_{each}(i32* %out, i32 %offset, i32 %n)"] = f"""%moved = add i32 %i, %offset
        %passes = icmp {each} i32 %moved, %n
        br i1 %passes, label %mark, label %done
        mark:
        %one = add i32 1, 0
        {ir.store("one", "i32", "out")}br label %done
        done:"""
