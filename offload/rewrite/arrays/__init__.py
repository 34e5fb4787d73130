"""Whole-array operations as loops, with NumPy's broadcasting, promotion and memory order."""
