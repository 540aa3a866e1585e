// Runs PTX on the stand-in, through the driver's API alone.
#pragma once

#include <cuda.h>

#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

namespace lathe::test {

/// A row-major matrix of bf16, and the box in which TMA copies it.
struct Matrix {
    cuuint64_t columns;
    cuuint64_t rows;
    cuuint64_t row_bytes;
    cuuint32_t box_columns;
    cuuint32_t box_rows;
    unsigned swizzle = 128;
};

/// The primary context, and all that a test puts in it.
class Gpu {
public:
    Gpu();
    ~Gpu();
    Gpu(const Gpu&) = delete;
    Gpu& operator=(const Gpu&) = delete;

    CUresult try_load(const std::string& ptx);
    CUfunction load(const std::string& ptx, const char* name);

    CUdeviceptr upload_bytes(const void* data, std::size_t bytes);

    template <std::copyable T>
    CUdeviceptr upload(const std::vector<T>& values) {
        return upload_bytes(values.data(), values.size() * sizeof(T));
    }

    /// All zeros after a fault.
    template <std::copyable T>
    [[nodiscard]] std::vector<T> download(CUdeviceptr from, std::size_t count) const {
        std::vector<T> values(count);
        cuMemcpyDtoH(values.data(), from, count * sizeof(T));
        return values;
    }

    [[nodiscard]] CUtensorMap map(CUdeviceptr data, const Matrix& matrix) const;

    struct Shape {
        unsigned threads;
        unsigned shared_bytes = 0;
        unsigned blocks_x = 1;
        unsigned blocks_y = 1;
    };

    /// The message of the fault, or nothing.
    std::string run(CUfunction kernel, Shape shape, std::vector<void*> arguments) const;

private:
    CUcontext context_ = nullptr;
    std::vector<CUmodule> modules_;
    std::vector<CUdeviceptr> buffers_;
};

} // namespace lathe::test
