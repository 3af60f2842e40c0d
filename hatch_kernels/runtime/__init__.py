"""What runs on the user's machine: activation, the loader, the cache, locks and the trace."""
