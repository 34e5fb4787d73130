"""Recognising reductions, in variables and in array elements."""
