"""The node graph of a decorated function.

`parts` gives its nodes: their nesting, declared `ins` and `outs`, and domains. It needs no types, and looks callees up
when it is asked, so decoration costs nothing and they may be defined later. `passes.tasks.typed_graph` joins those
nodes by the edges of one call. Where there are no arguments, `names` stands in, for people to read.
"""
