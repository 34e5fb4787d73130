"""Lists, tuples, dicts and ranges: making, indexing and looping over them."""
