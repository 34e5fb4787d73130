"""Dependence analysis: whether, and at what distance, iterations touch the same memory."""
