// The state of the stand-in for libcuda, and the rules that every call obeys.
#pragma once

#include "simulators/cuda/machine.hpp"
#include "simulators/settings.hpp"

#include <cuda.h>

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <set>

struct CUgraphNode_st {
    CUgraphNode after;
    std::function<void()> work;
};
struct CUgraph_st {
    std::list<CUgraphNode_st> nodes;
    std::vector<std::shared_ptr<void>> user_objects;
};

struct CUstream_st {
    CUcontext context;                      ///< Null once it is destroyed.
    bool is_blocking = false;               ///< Its work and the null stream's wait for each other.
    std::deque<std::function<void()>> work; ///< Nothing runs until a wait needs it.
    std::size_t done = 0;

    CUgraph capture = nullptr; ///< Where its work goes instead, during a capture.
    cuuint64_t capture_id = 0;
    bool capture_is_broken = false;

    [[nodiscard]] std::size_t end() const { return done + work.size(); }

    void drop_work() {
        done = end();
        work.clear();
    }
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
    std::set<std::uint64_t> managed; ///< Those of `memory.mapped` that are managed.
};

namespace lathe::simulator {

inline constexpr int default_shared_bytes = 48 * 1024;
inline constexpr std::size_t memory_bytes = std::size_t{1} << 30;

inline int capability() { return setting("LATHE_SIM_SM", 90); }
inline int driver_version() { return setting("LATHE_SIM_DRIVER", 13000); }

inline int most_shared_bytes() {
    switch (capability()) {
    case 75: return 64 * 1024;
    case 80: return 163 * 1024;
    case 90: return 227 * 1024;
    default: return 99 * 1024;
    }
}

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

inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// Fails the call, and with it the capture.
inline void break_capture(CUstream_st& stream, CUresult error = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
    if (!stream.capture) return;
    stream.capture_is_broken = true;
    require(false, error);
}

/// The last two are unsafe while any stream is captured, unless the thread's mode is relaxed.
enum class Needs : std::uint8_t { nothing, initialisation, context, no_capture, wait };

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
        if (needs >= Needs::no_capture && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
            for (CUstream_st& stream : context.streams) break_capture(stream);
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

/// Resolves the handles that stand for the null stream, and for the calling thread's own.
CUstream valid(CUstream stream);
void enqueue(CUstream stream, std::function<void()> work);
/// Runs all the work of every stream, as a real driver waits for it before it takes memory away.
void finish_all_work();

template <class Object>
    requires std::is_class_v<Object>
Object* counted(Object* object) {
    ++primary().objects;
    return object;
}

/// Checks a copy now, and gives the work of making it.
std::function<void()> copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes);

/// Checks a launch and reads its parameters now, and gives the work of running it.
std::function<void()> launch(CUfunction function, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                             unsigned shared, void** each, void** extra);

} // namespace lathe::simulator
