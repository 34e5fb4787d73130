// What program.h needs of a host: buffers by handle, Python's errors, and comparisons with the test vectors.
#pragma once

#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "scalars.h"

typedef std::vector<u8> Bytes;
typedef std::vector<Bytes> Results;

// An error that Python would raise.
struct Fault : std::runtime_error {
    std::string kind;
    Fault(const std::string& kind, const std::string& text) : std::runtime_error(kind + ": " + text), kind(kind) {}
};

// Positions count from `origin` bytes above the lowest.
struct Buffer {
    i64 size = 0, origin = 0;
    Bytes host;
    void* memory = nullptr;
    bool host_is_current = true, device_is_current = false;
};

// A buffer as a kernel's argument.
struct Argument {
    void* memory;
    template <typename T>
    operator T*() const { return static_cast<T*>(memory); }
};

// Keeps each buffer's copies up to date. As it stands the device's memory is the host's, which suits C simulation.
class Device {
public:
    // The handle of the kernels' error record and scalars, in words of 8 bytes.
    static const i64 STATE = 0;

    virtual ~Device() {}

    // Waits for the kernels that were started.
    virtual void finish() { launches++; }

    i64 launches = 0;

    i64 add(Bytes content, i64 origin) {
        buffers.emplace_back();
        Buffer& buffer = buffers.back();
        buffer.size = content.size();
        buffer.origin = origin;
        buffer.host = std::move(content);
        return buffers.size() - 1;
    }

    // It lasts as long as the device.
    i64 allocate(i64 size) { return add(Bytes(size), 0); }
    u8* local(i64 size) { return on_host(allocate(size), true); }
    i64 origin(i64 handle) { return buffers.at(handle).origin; }

    Argument read(i64 handle) {
        Buffer& buffer = buffers.at(handle);
        if (!buffer.device_is_current) upload(buffer);
        buffer.device_is_current = true;
        return {buffer.memory};
    }

    Argument written(i64 handle) {
        Argument argument = read(handle);
        buffers.at(handle).host_is_current = false;
        return argument;
    }

    u8* on_host(i64 handle, bool writes) {
        Buffer& buffer = buffers.at(handle);
        if (!buffer.host_is_current) download(buffer);
        buffer.host_is_current = true;
        buffer.device_is_current &= !writes;
        return buffer.host.data() + buffer.origin;
    }

    template <typename T>
    T word(int number) {
        T value;
        std::memcpy(&value, on_host(STATE, false) + 8 * number, sizeof value);
        return value;
    }

    // An array's elements in order. `offset` and `strides` count units of `unit` bytes.
    Bytes gather(i64 handle, i64 unit, i64 offset, std::vector<i64> shape, std::vector<i64> strides) {
        i64 count = 1;
        for (i64 length : shape) count *= length;
        const u8* start = on_host(handle, false);
        Bytes elements(count * unit);
        for (i64 element = 0; element < count; element++) {
            i64 position = offset, rest = element;
            for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) position += rest % shape[axis] * strides[axis];
            std::memcpy(&elements[element * unit], start + position * unit, unit);
        }
        return elements;
    }

protected:
    virtual void upload(Buffer& buffer) { buffer.memory = buffer.host.data(); }
    virtual void download(Buffer&) {}

    std::deque<Buffer> buffers;
};

template <typename T>
Bytes bytes_of(T value) {
    const u8* start = reinterpret_cast<const u8*>(&value);
    return Bytes(start, start + sizeof value);
}

inline Bytes read_file(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot read " + path);
    return Bytes(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
}

inline bool verdict(bool same, const std::string& what) {
    std::cout << (same ? "matches " : "DIFFERS from ") << what << "\n";
    return same;
}

inline bool equal(const Bytes& got, const std::string& path) { return verdict(got == read_file(path), path); }

// `tolerance` is relative to the largest finite element. Any NaN matches any other.
template <typename T>
bool close(const Bytes& got, const std::string& path, double tolerance) {
    const Bytes expected = read_file(path);
    if (got.size() != expected.size()) return verdict(false, path);
    const T *a = reinterpret_cast<const T*>(got.data()), *b = reinterpret_cast<const T*>(expected.data());
    const size_t count = got.size() / sizeof(T);
    double largest = 0;
    for (size_t k = 0; k < count; k++) largest = isfinite(b[k]) ? std::max<double>(largest, fabs(b[k])) : largest;
    bool same = true;
    for (size_t k = 0; k < count; k++) {
        same &= a[k] == b[k] || (isnan(a[k]) && isnan(b[k])) || fabs(a[k] - b[k]) <= tolerance * largest;
    }
    return verdict(same, path);
}

template <typename Call>
bool raises(const std::string& kind, Call call) {
    try {
        call();
    } catch (const Fault& fault) {
        return verdict(fault.kind == kind, "Python's " + kind + ": " + fault.what());
    }
    return verdict(false, "Python's " + kind + ": no error");
}

// Makes the sample call, and gives the program's exit status.
inline int conclude(bool check(Device&), Device& device) {
    bool passed = false;
    try {
        passed = check(device);
    } catch (const std::exception& error) {
        std::cout << error.what() << "\n";
    }
    std::cout << "kernel launches: " << device.launches;
    std::cout << (device.launches ? "\n" : " (the host did all the work, so this sample tests no hardware)\n");
    std::cout << (passed ? "PASS" : "FAIL") << std::endl;
    return !passed;
}
