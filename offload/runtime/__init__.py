"""The callables that the decorators return: choosing a target, compiling on first need, and calling."""
