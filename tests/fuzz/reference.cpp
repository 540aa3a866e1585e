// What a program means, in plain C++, one work-item at a time.
#include "fuzz/program.hpp"

#include <algorithm>
#include <map>

namespace lathe::fuzz {
namespace {

__extension__ using Wide = __int128;
struct Fault {};

/// Exact for every type.
long double exact(const Number& number) {
    return std::visit([](auto x) { return static_cast<long double>(x); }, number);
}
Index whole(const Number& number) { return std::get<Index>(number); }

template <ScalarElement T>
T convert(const Number& from) {
    const long double x = exact(from);
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
        if (from.index() < Number{Half{}}.index()) return static_cast<T>(static_cast<Wide>(x));
        return std::isnan(x) ? T{}
                             : static_cast<T>(std::clamp<long double>(x, std::numeric_limits<T>::min(),
                                                                      std::numeric_limits<T>::max()));
    } else {
        return static_cast<T>(x);
    }
}

template <std::integral T>
Wide integer_result(Op op, Wide a, Wide b) {
    const int count = static_cast<int>(b & (sizeof(T) == 8 ? 63 : 31));
    if ((op == Op::divide || op == Op::remainder) && b == 0) throw Fault{};
    switch (op) {
    case Op::negate: return -a;
    case Op::abs: return a < 0 ? -a : a;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return std::uint64_t{static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)};
    case Op::divide: return a / b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::remainder: return a % b;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return a << count;
    case Op::shift_right: return a >> count;
    default: return std::popcount(static_cast<std::uint64_t>(a) << (64 - 8 * sizeof(T)));
    }
}

template <std::floating_point T>
T real_result(Op op, T a, T b, T c) {
    switch (op) {
    case Op::negate: return -a;
    case Op::abs: return std::abs(a);
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::min: return std::fmin(a, b) + 0;
    case Op::max: return std::fmax(a, b) + 0;
    case Op::sqrt: return std::sqrt(a);
    case Op::floor: return std::floor(a);
    default: return std::fma(a, b, c);
    }
}

/// For 16-bit operands, whose product is exact. It rounds to odd, so that rounding to 16 bits is harmless.
double fma_to_odd(double a, double b, double c) {
    const double product = a * b;
    const double sum = product + c;
    const double lost = std::abs(product) > std::abs(c) ? c - (sum - product) : product - (sum - c);
    const bool stays = !std::isfinite(sum) || lost == 0 || std::bit_cast<std::uint64_t>(sum) % 2 == 1;
    return stays ? sum : std::nextafter(sum, lost * HUGE_VAL);
}

enum class Flow : std::uint8_t { next, leave_loop, next_trip, end };

class WorkItem {
public:
    WorkItem(const Program& program, Outcome& outcome, Index linear)
        : program_{program}, outcome_{outcome}, linear_{linear}, variables_{program.start} {}

    [[nodiscard]] Index global_id(int d) const {
        return linear_ / (d > 0 ? program_.size[0] : 1) / (d > 1 ? program_.size[1] : 1) % program_.size[d];
    }

    Number evaluate(const Expression& e) {
        return std::visit([&]<ScalarElement T>(T constant) -> Number { return evaluate<T>(e, constant); },
                          e.value);
    }

    void assign(int slot, const Number& value) {
        std::visit([&]<ScalarElement T>(T x) { variable<T>(variables_, slot) = x; }, value);
    }

    Flow run(const std::vector<Statement>& block) {
        for (const Statement& s : block)
            if (const Flow flow = run(s); flow != Flow::next) return flow;
        return Flow::next;
    }

    Flow run(const Statement& s) {
        if (s.action == Do::repeat) return repeat(s);
        std::vector<Number> x;
        for (const Expression& operand : s.operands) x.push_back(evaluate(operand));
        switch (s.action) {
        case Do::assign: assign(s.slot, x[0]); break;
        case Do::emit: emit(x[0]); break;
        case Do::set_own: own_[whole(x[1])] = std::get<int>(x[0]); break;
        case Do::atomic: {
            Index& bin = outcome_.bins[Index{4} * s.slot + whole(x[1])];
            bin = static_cast<Index>(integer_result<Index>(
                std::array{Op::add, Op::min, Op::max, Op::bit_xor}[s.slot], bin, whole(x[0])));
            break;
        }
        case Do::push: ++outcome_.pushed, outcome_.pushed_sum += whole(x[0]); break;
        case Do::branch: return run(std::get<bool>(x[0]) ? s.body : s.otherwise);
        case Do::count: return count(s, x[0], x[1], std::get<int>(x[2]));
        case Do::call: return run(s.body);
        case Do::leave_loop: return Flow::leave_loop;
        case Do::next_trip: return Flow::next_trip;
        default: return Flow::end;
        }
        return Flow::next;
    }

private:
    template <ScalarElement T>
    T evaluate(const Expression& e, T constant) {
        const auto operand = [&](int n) { return evaluate(e.operands[n]); };
        const auto holds = [&](int n) { return std::get<bool>(operand(n)); };
        switch (e.op) {
        case Op::constant: return constant;
        case Op::variable: return variable<T>(variables_, e.slot);
        case Op::global_id: return static_cast<T>(global_id(e.slot));
        case Op::local_id:
            return static_cast<T>(global_id(e.slot) % program_.group_size.value_or(program_.size)[e.slot]);
        case Op::group_id:
            return static_cast<T>(global_id(e.slot) / program_.group_size.value_or(program_.size)[e.slot]);
        case Op::linear_id: return static_cast<T>(linear_);
        case Op::input:
        case Op::table:
        case Op::own: {
            const Index at = whole(operand(0));
            if (at < 0 || at >= (e.op == Op::own ? own_size : input_size)) throw Fault{};
            if (e.op == Op::own) return static_cast<T>(own_[at]);
            std::memcpy(static_cast<void*>(&constant),
                        &program_.input[(e.slot ? 0 : e.value.index()) * input_size * 8 + at * sizeof(T)],
                        sizeof(T));
            return constant;
        }
        case Op::convert: return convert<T>(operand(0));
        case Op::less: return static_cast<T>(exact(operand(0)) < exact(operand(1)));
        case Op::equal: return static_cast<T>(exact(operand(0)) == exact(operand(1)));
        case Op::both: return static_cast<T>(holds(0) && holds(1));
        case Op::either: return static_cast<T>(holds(0) || holds(1));
        case Op::select: return std::get<T>(std::array{operand(2), operand(1)}[holds(0)]);
        case Op::lazy_select: return std::get<T>(operand(holds(0) ? 1 : 2));
        default: break;
        }
        const T a = convert<T>(operand(0));
        const T b = convert<T>(operand(1));
        if constexpr (std::integral<T>)
            return static_cast<T>(integer_result<T>(e.op, a, b));
        else if (sizeof(T) == 2 && e.op == Op::fma)
            return static_cast<T>(fma_to_odd(a, b, convert<T>(operand(2))));
        else
            return static_cast<T>(real_result<std::conditional_t<sizeof(T) == 8, double, float>>(
                e.op, a, b, e.op == Op::fma ? convert<T>(operand(2)) : a));
    }

    void emit(const Number& value) {
        std::uint64_t bits = 0;
        if (!std::isnan(exact(value))) std::visit([&](auto x) { std::memcpy(&bits, &x, sizeof x); }, value);
        outcome_.hashes[linear_] = outcome_.hashes[linear_] * 31 + bits + 1;
    }

    Flow count(const Statement& s, const Number& begin, const Number& length, int step) {
        const auto wrapped = [&](Wide x) {
            return std::visit([&]<ScalarElement T>(T) -> Number { return convert<T>(static_cast<Index>(x)); },
                              begin);
        };
        const auto wide = [](const Number& x) { return static_cast<Wide>(exact(x)); };
        const Wide end = wide(wrapped(wide(begin) + (step > 0 ? wide(length) : -wide(length))));
        for (Wide i = wide(begin); step > 0 ? i < end : i > end; i += step) {
            assign(s.slot, wrapped(i));
            const Flow flow = run(s.body);
            if (flow == Flow::end) return flow;
            if (flow == Flow::leave_loop) break;
        }
        return Flow::next;
    }

    Flow repeat(const Statement& s) {
        for (int trip = 0; trip < most_repeats && std::get<bool>(evaluate(s.operands[0])); ++trip) {
            const Flow flow = run(s.body);
            if (flow == Flow::end) return flow;
            if (flow == Flow::leave_loop) break;
        }
        return Flow::next;
    }

    const Program& program_;
    Outcome& outcome_;
    Index linear_;
    Variables variables_;
    std::array<int, own_size> own_ = {};
};

/// What work-item `own` gets from the values of its whole group.
Number collect(const Statement& s, const std::vector<Number>& values, std::size_t own, const Number& second) {
    if (s.action == Do::exchange) return values[std::get<std::uint64_t>(second) % values.size()];
    const std::size_t first = own / 32 * 32;
    if (s.action == Do::shuffle) {
        const std::size_t lane = own % 32 ^ std::get<int>(second);
        return values[lane < 32 && first + lane < values.size() ? first + lane : own];
    }
    std::uint64_t result = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto x = static_cast<std::uint64_t>(whole(values[i]));
        if (s.action == Do::group_sum || (s.action == Do::subgroup_scan && i >= first && i <= own))
            result += x;
        if (s.action == Do::ballot && i / 32 == own / 32) result |= (x & 1) << i % 32;
    }
    return static_cast<Index>(result);
}

void run_group(const std::vector<Statement>& block, std::vector<WorkItem*>& group) {
    for (const Statement& s : block) {
        if (s.action < Do::group_branch) {
            std::erase_if(group, [&](WorkItem* item) { return item->run(s) == Flow::end; });
            continue;
        }
        std::vector<Number> values;
        for (WorkItem* item : group) values.push_back(item->evaluate(s.operands[0]));
        if (s.action == Do::group_branch)
            run_group(whole(values[0]) & 1 ? s.body : s.otherwise, group);
        else if (s.action == Do::group_count)
            for (Index trip = 0; trip < whole(values[0]); ++trip) run_group(s.body, group);
        else
            for (std::size_t own = 0; own < group.size(); ++own)
                group[own]->assign(s.slot, collect(s, values, own, group[own]->evaluate(s.operands[1])));
    }
}

} // namespace

Outcome run_in_plain_cpp(const Program& program) try {
    Outcome outcome{false, std::vector<std::uint64_t>(program.items()), std::vector<Index>(bin_count)};
    std::vector<WorkItem> items;
    items.reserve(program.items());
    std::map<std::array<Index, 3>, std::vector<WorkItem*>> groups;
    const std::array<Index, 3> size = program.group_size.value_or(program.size);
    for (Index linear = 0; linear < program.items(); ++linear) {
        WorkItem& item = items.emplace_back(program, outcome, linear);
        groups[{item.global_id(0) / size[0], item.global_id(1) / size[1], item.global_id(2) / size[2]}]
            .push_back(&item);
    }
    for (auto& [id, group] : groups) run_group(program.body, group);
    if (outcome.pushed >= pipe_capacity) outcome.pushed = pipe_capacity, outcome.pushed_sum = 0;
    return outcome;
} catch (const Fault&) {
    return {.faulted = true};
}

} // namespace lathe::fuzz
