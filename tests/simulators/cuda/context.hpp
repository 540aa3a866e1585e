// The state of the stand-in for libcuda, and the rules that every call obeys.
#pragma once

#include "simulators/cuda/machine.hpp"
#include "simulators/settings.hpp"

#include <cuda.h>

#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <set>

struct CUstream_st {
    CUcontext context;                      ///< Null once it is destroyed.
    std::deque<std::function<void()>> work; ///< Nothing runs until a wait needs it.
    std::size_t done = 0;

    [[nodiscard]] std::size_t end() const { return done + work.size(); }
};

struct CUctx_st {
    std::mutex mutex;
    bool initialised = false;
    int references = 0;
    CUresult sticky = CUDA_SUCCESS;
    lathe::simulator::Memory memory;
    std::list<CUstream_st> streams;
    CUstream_st legacy_stream{this};
    int objects = 0; ///< Streams, events and graphs.
    std::set<CUmodule> modules;
};

namespace lathe::simulator {

inline constexpr int default_shared_bytes = 48 * 1024;
inline constexpr std::size_t memory_bytes = std::size_t{1} << 30;

inline int capability() { return setting("LATHE_SIM_SM", 90); }
inline int driver_version() { return setting("LATHE_SIM_DRIVER", 13000); }
inline int most_shared_bytes() { return (capability() == 75 ? 64 : capability() == 90 ? 227 : 99) * 1024; }

/// The first device's primary context, which also holds the state of the second, if LATHE_SIM_DEVICES is 2.
inline CUctx_st& primary() {
    static auto* const context = new CUctx_st;
    return *context;
}

/// The top of the calling thread's stack of contexts, which outlives its destructors.
inline thread_local CUcontext current[16];
inline thread_local int depth = 0;

inline void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) throw error; // NOLINT(bugprone-exception-escape)
}

enum class Needs : std::uint8_t { nothing, initialisation, context, wait };

template <std::invocable Body>
CUresult api_call(const char* name, Needs needs, Body body) {
    CUctx_st& context = primary();
    const std::lock_guard guard(context.mutex);
    note_call(name);
    try {
        require(needs == Needs::nothing || context.initialised, CUDA_ERROR_NOT_INITIALIZED);
        if (needs >= Needs::context) {
            require(depth > 0 && context.references > 0, CUDA_ERROR_INVALID_CONTEXT);
            require(context.sticky == CUDA_SUCCESS, context.sticky);
        }
        // A wait that fails has still left nothing running.
        if (needs == Needs::wait) body();
        require(!told_to_fail(name), static_cast<CUresult>(setting("LATHE_SIM_ERROR", CUDA_ERROR_UNKNOWN)));
        if (needs != Needs::wait) body();
        return CUDA_SUCCESS;
    } catch (const CUresult error) {
        return error;
    } catch (const std::exception& error) {
        stop(std::string(name) + ": " + error.what());
    }
}

#define LATHE_SIM_CALL(needs, ...)                                                                           \
    return lathe::simulator::api_call(__func__, lathe::simulator::Needs::needs, [&] { __VA_ARGS__; })

inline CUstream valid(CUstream stream) {
    if (!stream) stream = &primary().legacy_stream;
    require(stream->context == current[depth - 1], CUDA_ERROR_INVALID_HANDLE);
    return stream;
}

inline void enqueue(CUstream stream, std::function<void()> work) {
    valid(stream)->work.push_back(std::move(work));
}

/// Checks a launch and reads its parameters now, and gives the work of running it.
std::function<void()> launch(CUfunction function, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                             unsigned shared, void** each, void** extra);

} // namespace lathe::simulator
