"""Short NVVM kernels. A body may use %tid.x and the other special registers, and %i, its thread's place in the grid."""

import re

LAYOUT = (
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128"
    "-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
)
_PROLOGUE = [
    f"%{name}.{axis} = call i32 @llvm.nvvm.read.ptx.sreg.{name}.{axis}()"
    for name in ("tid", "ntid", "ctaid", "nctaid")
    for axis in "xyz"
] + ["%first = mul i32 %ctaid.x, %ntid.x", "%i = add i32 %first, %tid.x"]


def module(kernels, preamble=""):
    """From ``{"name(i32 %n, float* %x)": body}``. What the bodies call is declared for them."""
    lines = [f'target datalayout = "{LAYOUT}"', 'target triple = "nvptx64-nvidia-cuda"', preamble]
    for index, (header, body) in enumerate(kernels.items()):
        name, _, parameters = header.removesuffix(")").partition("(")
        lines += [f"define void @{header} {{", "entry:", *_PROLOGUE, body, "ret void", "}"]
        lines.append(f'!{index} = !{{void ({_types(parameters)})* @{name}, !"kernel", i32 1}}')
    calls = re.findall(r"call (\{.*?\}|\w+) @([\w.]+)\((.*)\)", "\n".join(lines))
    lines += sorted({f"declare {kind} @{name}({_types(args)})" for kind, name, args in calls if name not in preamble})
    lines.append(f"!nvvm.annotations = !{{{', '.join(f'!{index}' for index in range(len(kernels)))}}}")
    return "\n".join([*lines, "!nvvmir.version = !{!999}", "!999 = !{i32 2, i32 0}", ""])


def load(name, kind, array, index="%i"):
    return (
        f"%{name}.at = getelementptr {kind}, {kind}* %{array}, i32 {index}\n%{name} = load {kind}, {kind}* %{name}.at\n"
    )


def store(name, kind, array, index="%i"):
    return (
        f"%{name}.to = getelementptr {kind}, {kind}* %{array}, i32 {index}\nstore {kind} %{name}, {kind}* %{name}.to\n"
    )


def _types(parameters):
    return ", ".join(each.strip().rpartition(" ")[0] for each in parameters.split(",") if each)
