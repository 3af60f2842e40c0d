"""What every other part shares: targets, variants, selection, the bundle format and the adapter interface."""
