// Compares an array with the elements that plain Python gave, which lie in C's order.
// `real` is the size of a float in them, or 0. Floats may differ by `tolerance` times the largest.

#include <math.h>
#include <stdio.h>
#include <string.h>

static inline double number(const char *at, int real) { return real == 4 ? *(const float *)at : *(const double *)at; }

static inline bool same(const char *name, const void *data, int rank, const int64_t *shape, const int64_t *strides,
                        const char *expected, const int64_t *expected_shape, int size, int real, double tolerance) {
    int64_t count = 1;
    double largest = 0;
    for (int axis = 0; axis < rank; count *= shape[axis++])
        if (shape[axis] != expected_shape[axis]) return !printf("%s has another shape than in Python\n", name);
    for (int64_t k = 0; real && k < count * size; k += real)
        if (isfinite(number(expected + k, real))) largest = fmax(largest, fabs(number(expected + k, real)));
    for (int64_t k = 0; k < count; k++, expected += size) {
        const char *at = data;
        for (int64_t axis = rank, rest = k; axis--; rest /= shape[axis]) at += rest % shape[axis] * strides[axis];
        bool agrees = real || memcmp(at, expected, size) == 0;
        for (int part = 0; real && part < size; part += real) {
            double x = number(at + part, real), y = number(expected + part, real);
            agrees &= x == y || (isnan(x) && isnan(y)) || fabs(x - y) <= tolerance * largest;
        }
        if (!agrees) return !printf("%s differs from Python's at element %lld\n", name, (long long)k);
    }
    return true;
}
