"""Keeps out what only the adapters import. The application has a framework only if it imports that itself."""

excludedimports = ["warp", "tilelang", "torch", "llvmlite", "cuda"]
