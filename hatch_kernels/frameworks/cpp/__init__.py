"""What the adapters that compile C++ share: finding the headers that a source may read, and those that it did."""
