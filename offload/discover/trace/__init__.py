"""The instrumented run: which memory each iteration and statement touches.

Each iteration's reads and writes are compared with those of all earlier iterations, through calls. Array elements are
known by address, so views and slices meet. List items, dictionary keys, attributes, globals and closure variables are
tracked one by one. Each random generator is one place, and so is the outside world, which I/O and the global generators
write. A library function is taken to read all that its arguments hold, up to three objects deep.

Past the budget, 8 iterations in every 128 are watched, and the last ones. Tasks are found from the first 16 passes
through their body.
"""
