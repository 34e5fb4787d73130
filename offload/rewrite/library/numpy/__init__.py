"""NumPy's functions of whole arrays. Importing a module registers its entries.

Each entry lowers eagerly, to a new array and the loops that fill it, and leaves it to `passes.fuse` to join them.
"""
