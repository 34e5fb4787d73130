"""From Python source and live values to typed IR. Python's semantics are settled here, once.

What lowering produces:

    Python                          IR
    a[k]                            check -n <= k, check k < n, a load at select(likely(0 <= k), k, k + n)
    x + y on Python ints            check add_fits(x, y), then the polynomial x + y
    a number of several types       a variable for each type, and a tag (`core.unions`)
    min(x, y) on floats             select(y < x, y, x)
    p and q, x if c else y          a select if neither side has statements, else an If with results
    for i in range(a, b, s)         For from a to b if s is 1, else from 0 to the count, with i = a + s*k
    for i, j in parallel_loop(s)    one claimed For inside another
    while c:                        Block(Loop(if not c: Exit; ...))
    continue, break, return         an Exit from a Block round the body, the loop or the inlined helper
    raise, a failed assert          a Return with a fault, so memory is exact there; in a parallel_loop, a Check
    an error that a handler takes   an Exit from a Block round the body of the try (`core.handlers`)
    a generator                     its body, with the consuming loop's at each yield; or a state machine
    h[k] += v                       a load, an add and a store; `parallelise` makes an Update where it needs one
    x + y on arrays                 an Alloc, and a trusted nest that stores each element
    a[s] = x, a[s] += x             x in a new array, then a trusted nest; `fuse` removes the copy where it may
    x.sum()                         a trusted nest with `reorder` and a carried sum
    np.fft.fft(x), @host, print     a Host
"""
