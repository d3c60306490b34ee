"""Starts an operator project from the JSON that describes its ops, as the vendor's `msopgen` does."""
