"""The ``kcache`` command."""
