"""Small Warp programs and packages that several tests use."""

KERNELS = """
import warp as wp

VALUE = 7.0


@wp.kernel(enable_backward=False)
def store(out: wp.array(dtype=float)):
    out[0] = VALUE


def run(device="cpu", **options):
    out = wp.zeros(1, dtype=float, device=device)
    wp.launch(store, dim=1, inputs=[out], device=device, **options)
    return out.numpy()[0]
"""
PACKAGE = {"pkg/__init__.py": "from pkg.kernels import run\n", "pkg/kernels.py": KERNELS}
USE = 'import pkg; print("RESULT", pkg.run())'

# A precompiled header pays off only for a process that compiles several modules.
ACTIVATE = (
    "import hatch_kernels; hatch_kernels.activate(); import warp as wp; wp.config.use_precompiled_headers = False\n"
)


def script(box, before="", after='print("RESULT", run())', name="app.py"):
    """A script with the loader on and one kernel, which stores 7.0."""
    return box.write(name, "\n".join([ACTIVATE, before, KERNELS, after]))


def warnings_in(done):
    return [line for line in done.stderr.splitlines() if "hatch-kernels" in line]
