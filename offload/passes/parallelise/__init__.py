"""Automatic parallelisation: deciding, for each loop, whether its iterations may run in any order."""
