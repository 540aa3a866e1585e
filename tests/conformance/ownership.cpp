// Who owns a failure: it reaches whoever waits for or reads what it affected, and nothing else is touched.
#include "support/kernels.hpp"

#include <latch>
#include <random>
#include <thread>

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr int count = 64;

/// Its check depends on data, so it can always fail.
const auto& gather() {
    static const Kernel kernel{"gather(out, in, places)",
                               [](Span<int> out, Span<const int> in, Span<const int> places) {
        out[global_id()] = in[places[global_id()]];
    }};
    return kernel;
}

/// Every launch here proves its checks.
const auto& add() {
    static const Kernel kernel{
        "add(to, from)", [](Span<int> to, Span<const int> from) { to[global_id()] += from[global_id()]; }};
    return kernel;
}

std::vector<int> all(int value) { return std::vector(count, value); }

/// The first element, with one place that is `last`.
Buffer<int> places_ending_in(int last) {
    std::vector<int> places(count);
    places.back() = last;
    return upload(places);
}

struct Data {
    Buffer<int> ones = upload(all(1));
    Buffer<int> good = places_ending_in(0);
    Buffer<int> bad = places_ending_in(99);
    Buffer<int> out = upload(all(0));
    Buffer<int> kept = upload(all(7));
};

template <std::invocable Work>
std::string error_of(Work work) try {
    work();
    return {};
} catch (const KernelError& error) {
    return error.what();
}

std::string error_of_reading(const BufferView<int>& buffer) {
    return error_of([&] { static_cast<void>(buffer.to_vector()); });
}

template <std::invocable Work>
std::string error_on_another_thread(Work work) {
    std::string message;
    std::jthread([&] { message = error_of(work); }).join();
    return message;
}

} // namespace

TEST_CASE_METHOD(Data, "a failure reaches the reader of its output, once, and not a reader beside it") {
    device().launch(gather(), Range{count}, out, ones, bad);
    device().launch(add(), Range{count}, kept, ones);
    CHECK(kept.to_vector() == all(8));
    CHECK(sum(ones) == count);
    CHECK_THAT(error_of([&] { sum(out); }), contains("index 99"));
    CHECK(error_of_reading(out).empty());
    CHECK_NOTHROW(device().synchronize());
    CHECK_THAT(error_on_another_thread([&] { static_cast<void>(out.to_vector()); }), contains("index 99"));
    CHECK(error_on_another_thread([] { device().synchronize(); }).empty());

    device().launch(gather(), Range{count}, out, ones, good);
    CHECK(error_on_another_thread([&] { static_cast<void>(out.to_vector()); }).empty());
    CHECK(out.to_vector() == all(1));
}

TEST_CASE_METHOD(Data, "each failed stream reports its own failure, whoever has waited first") {
    const Stream first{device()};
    const Stream second{device()};
    const Stream third{device()};
    const Buffer worse = places_ending_in(123);
    const auto fail_twice = [&] {
        first.launch(gather(), Range{count}, out, ones, bad);
        second.launch(gather(), Range{count}, kept, ones, worse);
    };
    fail_twice();
    // This must follow the failed launch, which reads what it writes, but it does not depend on it.
    third.launch(add(), Range{count}, ones, good);
    CHECK_NOTHROW(third.synchronize());
    CHECK_THAT(error_on_another_thread([] { device().synchronize(); }),
               contains("index 99") && contains("index 123"));
    CHECK_THAT(error_of([&] { second.synchronize(); }), contains("index 123") && !contains("index 99"));
    CHECK_THAT(error_of([&] { first.synchronize(); }), contains("index 99") && !contains("index 123"));
    CHECK_NOTHROW(device().synchronize());

    const Event before = first.record();
    fail_twice();
    third.wait_for(first.record());
    CHECK_NOTHROW(before.synchronize());
    CHECK_THAT(error_of([&] { third.synchronize(); }), contains("index 99") && !contains("index 123"));
    CHECK_THAT(error_of([] { device().synchronize(); }), contains("index 123") && !contains("index 99"));
}

TEST_CASE_METHOD(Data, "a launch behind a failed one, on other memory, runs whole") {
    constexpr int keys = 500;
    const Kernel insert{"insert(table)", [](Span<int> table) {
        const auto key = cast<int>(global_id()) + 1;
        Var slot = key * 7 % 100;
        while_([&] { return atomic_compare_exchange(table[slot], 0, key) != 0; }, [&] { slot += 1; });
    }};
    Buffer<int> table{device(), 2 * keys};
    device().launch(gather(), Range{count}, out, ones, bad);
    device().launch(insert, Range{keys}, table);
    CHECK(std::ranges::count(table.to_vector(), 0) == keys);
    CHECK_THAT(error_of([] { device().synchronize(); }), contains("index 99") && !contains("skipped"));
}

TEST_CASE_METHOD(Data, "launches and copies that depend on a failure are skipped, and named") {
    // It never ends if `next` is only partly written.
    const Kernel walk{"walk(steps, next)", [](Span<int> steps, Span<const int> next) {
        Var at = 0;
        while_([&] { return next[at] != 1; }, [&] { at = count - 1; });
        steps[0] = 1;
    }};
    const Stream other{device()};
    const bool is_found_early = GENERATE(false, true);
    Buffer later = upload(all(3));
    Buffer<int> steps{device(), 1};
    PinnedBuffer<int> pinned{device(), count};
    device().launch(gather(), Range{count}, out, ones, bad);
    if (is_found_early) CHECK(sum(ones) == count);
    kept = out;
    other.launch(add(), Range{count}, later, kept);
    other.copy(pinned.as<std::uint8_t>().subspan(1, 5), later.as<std::uint8_t>().subspan(0, 5));
    device().launch(walk, Range{1}, steps, out);
    CHECK_THAT(error_of([&] { static_cast<void>(pinned.host()); }),
               contains("index 99") && contains("skipped because of it: 'copy', 'add', 'copy', 'walk'"));
    CHECK(kept.to_vector() == all(7));
    CHECK(later.to_vector() == all(3));
    CHECK(std::ranges::equal(pinned.host(), all(0)));
    CHECK(steps.to_vector() == std::vector{0});
    CHECK_NOTHROW(device().synchronize());
}

TEST_CASE_METHOD(Data, "memory that is replaced or dropped carries no failure, which a wait still reports") {
    device().launch(gather(), Range{count}, out, ones, bad);
    out.subspan(0, 10) = ones.subspan(0, 10);
    out.subspan(20, 2).copy_from({5, 6});
    CHECK(sum(out.subspan(0, 10)) == 10);
    CHECK(out.subspan(20, 2).to_vector() == std::vector{5, 6});
    out = Buffer<int>{device(), 1};
    CHECK(sum(NewBuffer<int, 1>{ones + ones}) == Index{2} * count);
    CHECK_THAT(error_of([] { device().synchronize(); }), contains("index 99"));
}

TEST_CASE_METHOD(Data, "work that is skipped hides no earlier failure, and zeroes nothing") {
    const Buffer worse = places_ending_in(123);
    const bool is_found_early = GENERATE(false, true);
    Buffer counts = upload(std::vector{5, 5});
    device().launch(gather(), Range{count}, out, ones, bad);
    if (is_found_early) CHECK(sum(ones) == count);
    device().launch(gather(), Range{count}, kept, ones, worse);
    kept = out;
    histogram(out, counts);
    CHECK_THAT(error_of_reading(out), contains("index 99") && !contains("index 123"));
    CHECK_THAT(error_of_reading(kept), contains("index 123"));
    CHECK(counts.to_vector() == std::vector{5, 5});
}

TEST_CASE_METHOD(Data, "a thread that has been told does not hide the failure from the one that launched") {
    device().launch(gather(), Range{count}, out, ones, bad);
    const auto wait_and_go_on = [&] {
        CHECK_THROWS_AS(device().synchronize(), KernelError);
        device().launch(add(), Range{count}, out, ones);
        static_cast<void>(out.native());
    };
    CHECK(error_on_another_thread(wait_and_go_on).empty());
    CHECK_THAT(error_of_reading(out), contains("index 99"));
}

TEST_CASE_METHOD(Data, "a stream remembers each event that it waits for") {
    const Stream waiting{device()};
    for (const Buffer<int>* places : {&bad, &good}) {
        const Stream brief{device()};
        brief.launch(gather(), Range{count}, places == &bad ? out : kept, ones, *places);
        waiting.wait_for(brief.record());
    }
    CHECK_THAT(error_of([&] { waiting.synchronize(); }), contains("index 99"));
}

TEST_CASE_METHOD(Data,
                 "a replay is not blamed for a later one, nor skipped for one that it does not depend on") {
    const Stream other{device()};
    Buffer<int> places{device(), count};
    Graph graph{device()};
    graph.launch(gather(), Range{count}, out, ones, places);
    graph.launch(add(), Range{count}, out, ones);
    graph.replay();
    other.launch(add(), Range{count}, kept, out);
    places = bad;
    graph.replay();
    places = good;
    out = ones;
    graph.replay();
    CHECK(out.to_vector() == all(2));
    CHECK(kept.to_vector() == all(9));
    CHECK_THAT(error_of([] { device().synchronize(); }), contains("index 99"));
}

TEST_CASE_METHOD(Data, "a launch with many sources is skipped for any one of them, and for no other") {
    constexpr int rows = 40;
    Buffer<int, 2> m{device(), {rows, count}};
    Buffer<int, 2> copied{device(), {rows, count}};
    const auto add_rows = [&](int first, int length) {
        device().launch(add(), Range{length * count}, copied.subspan(first, length).reshape(length * count),
                        m.subspan(first, length).reshape(length * count));
    };
    for (int row = 0; row < rows; ++row)
        device().launch(gather(), Range{count}, m.row(row), ones, row == 27 ? bad : good);
    add_rows(0, 20);
    add_rows(20, 20);
    CHECK(sum(copied.subspan(0, 20)) == Index{20} * count);
    CHECK_THAT(error_of_reading(copied.row(39)), contains("index 99"));
    CHECK(sum(copied.subspan(20, 20)) == 0);
}

TEST_CASE_METHOD(Data, "a graph stops at its failed step, and runs again once that has been thrown") {
    Buffer<int> places{device(), count};
    Buffer<int, 2> history{device(), {4, count}};
    Graph graph{device()};
    graph.launch(gather(), Range{count}, out, ones, places);
    const int adds = GENERATE(0, 1, 2);
    for (int step = 0; step < adds; ++step) graph.launch(add(), Range{count}, out, ones);
    if (adds > 0) graph.copy(kept, out);
    for (int round = 0; round < 4; ++round) {
        places = round == 2 ? bad : good;
        graph.replay();
        history.row(round) = out;
    }
    CHECK(history.subspan(0, 2).to_vector() == std::vector(std::size_t{2} * count, 1 + adds));
    CHECK_THAT(error_of_reading(history.row(3)), contains("index 99"));
    CHECK(sum(history.subspan(2, 2)) == 0);
    CHECK(kept.to_vector() == all(adds > 0 ? 1 + adds : 7));
    CHECK_NOTHROW(device().synchronize());
    fill(out, 0);
    graph.replay();
    CHECK(out.to_vector() == all(1 + adds));
}

TEST_CASE_METHOD(Data, "a graph that cannot fail is skipped for a failure before it") {
    Buffer<int> total{device(), count};
    Graph graph{device()};
    graph.copy(kept, out);
    graph.launch(add(), Range{count}, total, kept);
    graph.replay();
    // More sources than one graph watches at once.
    for (int round = 0; round < 150; ++round) {
        device().launch(gather(), Range{count}, out, ones, round == 140 ? bad : good);
        graph.replay();
    }
    CHECK_THAT(error_of_reading(total), contains("index 99") && contains("skipped"));
    CHECK(total.to_vector() == all(140));
    CHECK(kept.to_vector() == all(1));
}

TEST_CASE_METHOD(Data, "the address of a buffer is given only when its elements are whole") {
    const Stream stream{device()};
    device().launch(gather(), Range{count}, out, ones, bad);
    CHECK_THROWS_AS(stream.use(out), KernelError);
    device().launch(gather(), Range{count}, out, ones, bad);
    CHECK_THROWS_AS(out.native(), KernelError);
    CHECK_NOTHROW(device().synchronize());
}

TEST_CASE_METHOD(Data, "more launches than the ledger has slots keep their own outcomes", "[huge]") {
    constexpr int launches = 20'000;
    const Stream streams[] = {Stream{device()}, Stream{device()}, Stream{device()}};
    Buffer<int> cells{device(), launches};
    for (int i = 0; i < launches; ++i)
        streams[i % 3].launch(gather(), Range{1}, cells.subspan(i, 1), ones,
                              (i == 19'000 ? bad : good).subspan(count - 1, 1));
    CHECK(sum(cells.subspan(0, 19'000)) == 19'000);
    CHECK_THAT(error_of_reading(cells.subspan(19'000, 1)), contains("index 99"));
    CHECK(sum(cells) == launches - 1);
}

TEST_CASE("eight threads that fail at random each get exactly their own errors") {
    constexpr int threads = 8;
    const int rounds = std::getenv("LATHE_TEST_ROUNDS") ? std::stoi(std::getenv("LATHE_TEST_ROUNDS")) : 12;
    Buffer<int, 2> rows{device(), {threads, count}};
    const Buffer ones = upload(all(1));
    std::atomic<int> wrong = 0;
    std::atomic<int> failures = 0;
    std::latch start{threads};
    const auto work = [&](int thread) {
        // Half of them share the default stream, and so wait by reading.
        const bool has_stream = thread % 2 == 0;
        const Stream stream = has_stream ? Stream{device()} : Stream::default_of(device());
        std::mt19937 random(static_cast<unsigned>(thread));
        start.arrive_and_wait();
        for (int round = 0; round < rounds; ++round) {
            const bool fails = random() % 3 == 0;
            const int place = fails ? 1000 * (round + 1) + thread : 0;
            Buffer total = upload(all(round));
            stream.launch(gather(), Range{count}, rows.row(thread), ones, places_ending_in(place));
            stream.launch(add(), Range{count}, total, rows.row(thread));
            const std::string error = has_stream && random() % 2 == 0
                                          ? error_of([&] { stream.synchronize(); })
                                          : error_of_reading(total);
            const bool is_own = error.find("index " + std::to_string(place) + " ") != std::string::npos &&
                                error.find('\n') == std::string::npos;
            wrong += fails ? !is_own : !error.empty();
            wrong += !error_of([&] { wrong += total.to_vector() != all(fails ? round : round + 1); }).empty();
            failures += fails;
        }
    };
    {
        std::vector<std::jthread> running;
        running.reserve(threads);
        for (int thread = 0; thread < threads; ++thread) running.emplace_back(work, thread);
    }
    CHECK(wrong == 0);
    CHECK(failures > rounds);
    CHECK_NOTHROW(device().synchronize());
}
