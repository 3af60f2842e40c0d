"""Starts the loader for a companion from ``kcache pack``, whose ``.pth`` file a frozen application does not read.

PyInstaller runs this in each application that has it as a module.
"""

import hatch_kernels

hatch_kernels.activate()
