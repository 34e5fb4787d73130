"""SciPy inside parallel loops. Nothing here imports it: its functions are known by name."""
