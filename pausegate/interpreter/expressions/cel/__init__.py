"""CEL, parsed by cel-expr-python and evaluated here over the run's own values.

The library's evaluator cannot be used for whole expressions: it has no memory limit, stops at 10,000
iterations, walks maps in an order that changes between processes, rounds every number to a double,
and copies a whole variable each time one field of it is read.
"""
