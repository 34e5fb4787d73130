"""Local clean-ups: folding, forwarding, if-conversion, value ranges and dead-code elimination."""
