// What each library's twin of an algorithm takes. The addresses are the device's.
#pragma once

#include <cstddef>

struct Operands {
    void* out;
    const void* x;
    const void* z;
    std::size_t count;
    /// Of a product, whose rows are `count`. An operand that is turned is stored transposed. `columns` is
    /// also the number of a histogram's bins.
    int columns = 0;
    int terms = 0;
    bool is_x_turned = false;
    bool is_z_turned = false;

    [[nodiscard]] float* results() const { return static_cast<float*>(out); }
    [[nodiscard]] const float* first() const { return static_cast<const float*>(x); }
    [[nodiscard]] const float* second() const { return static_cast<const float*>(z); }
    [[nodiscard]] int* int_results() const { return static_cast<int*>(out); }
    [[nodiscard]] const int* first_ints() const { return static_cast<const int*>(x); }
    [[nodiscard]] const int* second_ints() const { return static_cast<const int*>(z); }
};

/// The twins of reduce_segments take this many values for each segment, on average.
inline constexpr int mean_segment = 40;

/// Each twin waits for its work, and gives 0 for success.
#define LATHE_TWIN(name) extern "C" int name(const Operands* p)
