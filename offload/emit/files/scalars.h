// Scalar operations that C++ lacks, or leaves undefined for some operands. All of them can be synthesised.
#pragma once

#include <math.h>
#include <stdint.h>

#include <limits>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;

template <typename To, typename From>
static inline To ol_bitcast(From value) {
    union {
        From from;
        To to;
    } both;
    both.from = value;
    return both.to;
}

// Towards zero; 0 where the result does not fit.
template <typename To, typename From>
static inline To ol_truncate(From value) {
    const From beyond = From(std::numeric_limits<To>::max() / 2 + 1) * 2;
    return value >= From(std::numeric_limits<To>::min()) && value < beyond ? To(value) : 0;
}

template <typename T>
static inline int ol_popcount(T value) {
    int count = 0;
    for (unsigned bit = 0; bit < 8 * sizeof(T); bit++) {
#pragma HLS UNROLL
        count += (value >> bit) & 1;
    }
    return count;
}

template <typename T>
static inline int ol_clz(T value) {
    int count = 8 * sizeof(T);
    for (unsigned bit = 0; bit < 8 * sizeof(T); bit++) {
#pragma HLS UNROLL
        if ((value >> bit) & 1) count = 8 * sizeof(T) - 1 - bit;
    }
    return count;
}

// The upper 64 bits of the product.
static inline i64 ol_mul_high(i64 a, i64 b) {
    const i64 a_low = u32(a), a_high = a >> 32, b_low = u32(b), b_high = b >> 32;
    const i64 first = a_high * b_low + i64(u64(a_low) * u64(b_low) >> 32);
    const i64 second = a_low * b_high + i64(u32(first));
    return a_high * b_high + (first >> 32) + (second >> 32);
}
