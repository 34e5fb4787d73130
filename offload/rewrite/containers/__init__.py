"""Lists, tuples, dicts and ranges: making, indexing and looping over them.

A list has one of three forms. A `Tuple` has a length that is known when compiling, and may hold anything, such as
functions. A `Table` has any length, and keeps its items in arrays. When a list meets a use that neither allows, such as
`append`, lowering starts again, and the site that made it makes a `Store`: a growable block in the CPU's heap.

Strings, dicts and objects also start as plain values, which can select code and run on any target. A use that needs
more makes them data. If that was only a preference and the section then fails to compile, `Knowledge.retreat` tries the
plain values once more.

Containers are classes over `primitive`, written in the Python that we compile; `library.python.lists` is the model.
`boundary.packed_stores` copies them to and from Python, and `offload.ir.heap` has their layout.
"""
