"""The adapters. Each is the only code that knows its kernel framework."""
