"""What runs as a frozen application starts."""
