// The runtime's features, each at a small and a large size.
#include "entries.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <lathe/dlpack.hpp>

#include <fmt/format.h>

namespace lathe::bench {
namespace {

Kernel<void(Span<float>, Var<float>)> scaling() {
    return {"scale", [](Span<float> y, Var<float> a) { y[global_id()] *= a; }};
}

/// A feature, and the plainest way to do without it. Each is timed with a wait.
Figures against(const std::function<void()>& feature, const std::function<void()>& plain) {
    const std::vector<double> times = best_microseconds({waited(feature), waited(plain)});
    return {{"µs", times[0]}, {"without, µs", times[1]}};
}

Figures two_streams(int n) {
    const auto kernel = scaling();
    auto y = zeros<float>(n);
    const Stream first{device()}, second{device()};
    const auto twice = [&](const Stream& a, const Stream& b) {
        a.launch(kernel, Range{n}, y, 1.f);
        b.launch(kernel, Range{n}, y, 1.f);
        b.synchronize();
    };
    return against([&] { twice(first, second); }, [&] { twice(first, first); });
}

Figures events(int n) {
    const auto kernel = scaling();
    auto y = zeros<float>(n);
    const Stream stream = Stream::default_of(device());
    return against([&] {
        const Event start = stream.record();
        stream.launch(kernel, Range{n}, y, 1.f);
        (void)stream.record().seconds_since(start);
    }, [&] { stream.launch(kernel, Range{n}, y, 1.f); });
}

Figures pool(int n) {
    return against([&] { zeros<float>(n); }, [&] {
        zeros<float>(n);
        device().trim();
    });
}

Figures pinned(int n) {
    auto y = zeros<float>(n);
    const PinnedBuffer<float> locked{device(), n};
    const std::vector<float> pageable(n);
    return against([&] { Stream::default_of(device()).copy(y, locked); }, [&] { y.copy_from(pageable); });
}

Figures dlpack(int n) {
    auto y = zeros<float>(n);
    return against([&] { from_dlpack<float>(device(), to_dlpack(y)); },
                   [&] { Buffer{device(), y.to_vector()}; });
}

Figures saved(int n) {
    const test::TemporaryFile file;
    const std::string& id = device().info().id;
    save(scaling(), file.path(),
         {on_cpu()                 ? Target::host()
          : id.starts_with("cuda") ? Target::nvptx("sm_75")
                                   : Target::spirv()});
    auto y = zeros<float>(n);
    return against([&] { device().launch(load(file.path()), Range{n}, y, 1.f); },
                   [&] { device().launch(scaling(), Range{n}, y, 1.f); });
}

Figures sanitizer(const Entry& entry, int size) {
    const Race race = entry.prepare(size);
    setenv("LATHE_SANITIZE", "1", 1);
    const std::function<void()> watched = race.trace({});
    unsetenv("LATHE_SANITIZE");
    waited(watched)();
    const std::function<void()> plain = race.trace({});
    plain();
    const Figures times = against(watched, plain);
    return {{"µs", times[0].value}, {"slower ×", times[0].value / times[1].value, Better::less}};
}

} // namespace

Figures graph_replay(int n) {
    const auto kernel = scaling();
    auto y = zeros<float>(n);
    GraphScalar factor{1.f};
    Graph graph{device()};
    for (int i = 0; i < 100; ++i)
        i == 0 ? graph.launch(kernel, Range{n}, y, factor) : graph.launch(kernel, Range{n}, y, 1.f);
    return against([&] {
        factor = -factor.get();
        graph.replay();
    }, [&] {
        for (int i = 0; i < 100; ++i) device().launch(kernel, Range{n}, y, 1.f);
    });
}

void add_runtime_rows() {
    const std::pair<const char*, Figures (*)(int)> features[] = {
        {"one buffer on two streams", two_streams}, {"a launch between two events", events},
        {"a temporary buffer from the pool", pool}, {"a copy from pinned memory", pinned},
        {"100 launches as a graph", graph_replay},  {"DLPack, out and in", dlpack},
        {"a saved kernel's first result", saved}};
    for (const auto& [name, measure] : features)
        for (const int size : {256, 1 << 22})
            if (measure != dlpack || !device().info().id.starts_with("opencl"))
                add_row("Runtime", fmt::format("{}, {}", name, size),
                        [size, run = measure] { return run(size); });
    if (!on_cpu()) return;
    for (const Entry& entry : suite())
        for (const int size : {entry.sizes[0], entry.sizes[1]})
            add_row("Sanitizer", fmt::format("{}, {}", entry.name, size),
                    [=] { return sanitizer(entry, size); });
}

} // namespace lathe::bench
