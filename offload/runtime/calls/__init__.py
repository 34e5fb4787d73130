"""Decorated functions, and one call of them."""
