// Atomics and fences keep their scope, on both GPU targets.
#include "targets/judges.hpp"
#include "targets/spirv_words.hpp"

#include <sstream>

using namespace lathe;
using namespace lathe::test;

namespace {

template <ScalarElement T>
void every_atomic(Span<T> global, Scope scope) {
    constexpr Order order = Order::acq_rel;
    const SharedArray<T> shared{1};
    const Value<T> x = global[1];
    for (Var<T>* cell : {&global[0], &shared[0]}) {
        global[2] = atomic_add(*cell, x, order, scope);
        atomic_sub(*cell, x, scope);
        atomic_min(*cell, x, scope);
        atomic_max(*cell, x, scope);
        global[3] = atomic_exchange(*cell, x, scope);
        atomic_compare_exchange(*cell, x, x, order, scope);
        global[4] = atomic_load(*cell, order, scope);
        atomic_store(*cell, x, order, scope);
        if constexpr (std::integral<T>) {
            atomic_and(*cell, x, scope);
            atomic_or(*cell, x, scope);
            atomic_xor(*cell, x, scope);
        }
    }
}

/// It has no checks, whose own atomics are the device's.
auto system_wide() {
    return Kernel{"k", Options{.checked = false},
                  [](Span<int> a, Span<std::uint64_t> b, Span<float> c, Span<double> d, Span<Half> e,
                     Span<BFloat16> f, Span<Vec<Half, 2>> pairs) {
        [](auto... each) { (every_atomic(each, Scope::system), ...); }(a, b, c, d, e, f);
        atomic_add(pairs[0], pairs[1], Scope::system);
        fence(Scope::system);
    }};
}

} // namespace

TEST_CASE("every atomic and fence of system scope has it in the PTX", "[ptxas]") {
    const Kernel kernel = system_wide();
    for (const char* architecture : {"sm_75", "sm_80", "sm_90"}) {
        const Binary binary = compile(kernel, Target::nvptx(architecture));
        require_assembles(binary, architecture);
        std::istringstream words(binary.code());
        int found = 0;
        for (std::string word; words >> word;) {
            for (const char* start : {"atom.", "red.", "fence.", "membar.", "ld.relaxed", "st.relaxed"}) {
                if (!word.starts_with(start)) continue;
                CHECK_THAT(word, contains(".sys"));
                ++found;
            }
        }
        CHECK(found > 100);
    }
}

TEST_CASE("every atomic and fence of system scope has it in the SPIR-V", "[spirv-val]") {
    constexpr std::uint32_t cross_device = 0;
    const Kernel kernel = system_wide();
    for (const char* family : {"", "pvc"}) {
        const std::string code = compile(kernel, Target::spirv(family)).code();
        require_valid_spirv(code);
        const SpirvWords module(code);
        std::vector<std::uint32_t> scopes;
        for (const auto& [opcode, operands] : module.instructions) {
            if (opcode == SpirvWords::memory_barrier) scopes.push_back(module.constant(operands[0]));
            if (SpirvWords::is_atomic(opcode)) scopes.push_back(module.constant(operands[3]));
        }
        CHECK(scopes.size() > 100);
        CHECK(scopes == std::vector(scopes.size(), cross_device));
    }
}
