// How a process forks and ends while Lathe is busy, or has an error left.
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <thread>

using namespace lathe;
using namespace lathe::test;

namespace {

/// Each `number` makes a kernel that no cache has seen.
bool compiles_and_runs(const Device& on, int number) {
    Buffer<int> a{on, 1};
    on.launch(Kernel{"k", [&](Span<int> out) { out[0] = number + cast<int>(sin(cast<float>(out[0]))); }},
              Range{1}, a);
    return a.to_vector()[0] == number;
}

Outcome run_child(const char* test) { return run_program({"/proc/self/exe", test}); }

void leave_a_failure(const Device& on) {
    on.launch(Kernel{"k(a)", [](Span<int> a) { a[a[0] + 5] = 1; }}, Range{1}, Buffer<int>{on, 1});
}

} // namespace

TEST_CASE("a child of fork can compile, whatever another thread was compiling") {
    const Setting no_cache("LATHE_CACHE", "0");
    // A child would wait for ever for a static that another thread had begun to initialise.
    device();
    const Kernel shared{"k(a, n)", [](Span<int> a, Constant<int> n) { a[0] = n; }};
    std::atomic<int> latest = 0;
    const auto launch_latest = [&] {
        Buffer<int> a{device(), 1};
        const int number = latest;
        device().launch(shared, Range{1}, a, number);
        return a.to_vector()[0] == number;
    };
    const std::jthread compiler([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); ++latest) launch_latest();
    });
    for (int round = 0; round < 8; ++round) {
        std::this_thread::sleep_for(std::chrono::milliseconds(round));
        const pid_t child = fork();
        if (child == 0) {
            alarm(30);
            _exit(launch_latest() && compiles_and_runs(device(), round) ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        REQUIRE(status == 0);
    }
}

TEST_CASE("a child of fork never waits for a kernel or a graph that another thread was launching") {
    const Kernel kernel{"k(a)", [](Span<int> a) { a[0] = 7; }};
    Buffer<int> a{device(), 1};
    Graph graph{device()};
    graph.launch(kernel, Range{1}, a);
    const std::jthread launcher([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            device().launch(kernel, Range{1}, a);
            graph.replay();
        }
    });
    for (int round = 0; round < 50; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(30);
            device().launch(kernel, Range{1}, a);
            try {
                graph.replay();
            } catch (const Error& error) {
                if (!std::string_view(error.what()).starts_with("this graph cannot be used in")) _exit(2);
            }
            _exit(a.to_vector()[0] == 7 ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        REQUIRE(status == 0);
    }
}

TEST_CASE("a child of fork does not answer for its parent's failure") {
    leave_a_failure(device());
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) std::exit(0);
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK_THROWS_AS(device().synchronize(), KernelError);
}

TEST_CASE("exits while compiling", "[.]") {
    setenv("LATHE_CACHE", "0", 1);
    static std::atomic<int> compiled = 0;
    for (int thread = 0; thread < 2; ++thread)
        std::thread([on = default_device()] {
            while (compiles_and_runs(on, compiled)) ++compiled;
            std::abort();
        }).detach();
    while (compiled < 2) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::microseconds(getpid() % 10 * 500));
    if (getpid() % 2 == 0) std::thread([] { std::exit(0); }).join();
    std::exit(0);
}

TEST_CASE("the process can exit while detached threads compile", "[any]") {
    const int rounds = device().info().id == "cpu" ? 10 : 2;
    for (int round = 0; round < rounds; ++round) {
        const Outcome outcome = run_child("exits while compiling");
        INFO(outcome.output);
        CHECK(outcome.status == 0);
    }
}

TEST_CASE("leaves an error at exit", "[.]") { leave_a_failure(device()); }

TEST_CASE("leaves an error at close", "[.]") { leave_a_failure(Device{"cpu"}); }

TEST_CASE("leaves an error, and exits with 3", "[.]") {
    leave_a_failure(device());
    std::exit(3);
}

TEST_CASE("leaves an error to its handler", "[.]") {
    set_error_handler([](const KernelError&) { std::puts("handled"); });
    leave_a_failure(device());
}

TEST_CASE("an error that nothing waits for makes the exit status a failure", "[any]") {
    const auto ends_with = [](const char* test, int status, const char* output) {
        const Outcome outcome = run_child(test);
        CHECK_THAT(outcome.output, contains(output));
        CHECK((WIFEXITED(outcome.status) && WEXITSTATUS(outcome.status) == status));
    };
    ends_with("leaves an error at exit", EXIT_FAILURE, "index 5");
    ends_with("leaves an error at close", EXIT_FAILURE, "index 5");
    ends_with("leaves an error\\, and exits with 3", 3, "index 5");
    ends_with("leaves an error to its handler", 0, "handled");
}
