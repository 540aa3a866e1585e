// What a program means, one work-item at a time, in 128 bits.
#include "fuzz/indices/program.hpp"

namespace lathe::fuzz::indices {
namespace {

__extension__ using Wide = __int128;

Index wrapped(Type type, Wide value) {
    return with_type(type, [&]<class T>(T) -> Index { return static_cast<T>(value); });
}

/// The work-item ends. With a message, it has failed.
struct End {
    std::string message;
};
struct TooLong {};

class Item {
public:
    Item(const Launch& launch, std::array<Index, 2> id, bool checks_bounds, Expected& expected, int& steps)
        : launch_{launch}, id_{id}, checks_bounds_{checks_bounds}, expected_{expected}, steps_{steps} {}

    void run(const std::vector<Statement>& block) {
        const std::size_t outer = variables_.size();
        for (const Statement& statement : block) execute(statement);
        variables_.resize(outer);
    }

    std::uint32_t result = 1;

private:
    void mix(Index value) {
        result = result * 31 + static_cast<std::uint32_t>(value) + static_cast<std::uint32_t>(value >> 32);
    }

    Index value(const Expression& e) {
        const auto operand = [&](int n) { return value(e.operands[n]); };
        switch (e.op) {
        case Op::constant: return e.number;
        case Op::scalar: return launch_.scalars[e.number];
        case Op::variable: return variables_[e.number];
        case Op::global_id: return id_[e.number];
        case Op::local_id: return id_[0] % launch_.group_size[0];
        case Op::group_id: return id_[0] / launch_.group_size[0];
        case Op::global_size: return launch_.size[0];
        case Op::data: return launch_.table[operand(0) & (table_size - 1)];
        case Op::convert: return wrapped(e.type, operand(0));
        case Op::absolute: {
            const Wide x = wrapped(e.type, operand(0));
            return wrapped(e.type, x < 0 ? -x : x);
        }
        case Op::both: return operand(0) && operand(1);
        case Op::either: return operand(0) || operand(1);
        case Op::negation: return !operand(0);
        default: break;
        }
        const Index first = operand(0);
        const Index second = operand(1);
        if (e.op != Op::choose) return binary(e, wrapped(e.type, first), wrapped(e.type, second));
        const Index third = operand(2);
        return first ? second : third;
    }

    static Index binary(const Expression& e, Wide a, Wide b) {
        if ((e.op == Op::divide || e.op == Op::remainder) && b == 0) throw End{"integer division by zero"};
        const auto count = static_cast<int>(b & (e.type == Type::i64 ? 63 : 31));
        switch (e.op) {
        case Op::add: return wrapped(e.type, a + b);
        case Op::subtract: return wrapped(e.type, a - b);
        case Op::multiply: return wrapped(e.type, a * b);
        case Op::divide: return wrapped(e.type, a / b);
        case Op::remainder: return wrapped(e.type, a % b);
        case Op::shift_left: return wrapped(e.type, a << count);
        case Op::shift_right: return wrapped(e.type, a >> count);
        case Op::bit_and: return wrapped(e.type, a & b);
        case Op::bit_or: return wrapped(e.type, a | b);
        case Op::bit_xor: return wrapped(e.type, a ^ b);
        case Op::min: return wrapped(e.type, std::min(a, b));
        case Op::max: return wrapped(e.type, std::max(a, b));
        case Op::less: return a < b;
        case Op::less_equal: return a <= b;
        case Op::equal: return a == b;
        default: return a != b;
        }
    }

    void read(int span, Index unshifted) {
        expected_.indices[span].push_back(unshifted);
        const Index index = wrapped(Type::i64, Wide{unshifted} - launch_.shifts[span]);
        if (checks_bounds_ && (index < 0 || index >= launch_.extents[span]))
            throw End{"index " + std::to_string(index) + " is out of bounds for argument 'span" +
                      std::to_string(span) + "', whose extent is " + std::to_string(launch_.extents[span])};
        mix(element_at(checks_bounds_ ? index : 0));
    }

    void iteration(const Statement& loop, Index counter) {
        if (--steps_ < 0) throw TooLong{};
        variables_.push_back(counter);
        run(loop.body);
        variables_.pop_back();
    }

    void repeat(const Statement& loop) {
        Index first = wrapped(loop.type, value(loop.operands[0]));
        Index last = wrapped(loop.type, value(loop.operands[1]));
        const Index step = wrapped(loop.type == Type::u32 ? Type::i32 : loop.type, value(loop.operands[2]));
        if (loop.action == Do::count) {
            if (step == 0) throw End{"the step of a range is 0"};
            for (Wide k = first; step > 0 ? k < last : k > last; k += step)
                iteration(loop, static_cast<Index>(k));
        } else if (loop.action == Do::advance) {
            for (; first < last; first = wrapped(loop.type, Wide{first} + step)) iteration(loop, first);
        } else if (loop.action == Do::halve) {
            for (; first > 0; first >>= 1) iteration(loop, first);
        } else {
            while (first < last) {
                const Index middle =
                    wrapped(loop.type, Wide{first} + wrapped(loop.type, Wide{last} - first) / 2);
                iteration(loop, middle);
                if (middle < id_[0])
                    first = wrapped(loop.type, Wide{middle} + 1);
                else
                    last = middle;
            }
        }
    }

    void execute(const Statement& s) {
        switch (s.action) {
        case Do::define: return variables_.push_back(value(s.operands[0]));
        case Do::read: return read(s.number, value(s.operands[0]));
        case Do::mix: return mix(value(s.operands[0]));
        case Do::branch: return run(value(s.operands[0]) ? s.body : s.otherwise);
        case Do::leave_if:
            if (value(s.operands[0])) throw End{};
            return;
        case Do::barrier: return;
        default: return repeat(s);
        }
    }

    const Launch& launch_;
    std::array<Index, 2> id_;
    bool checks_bounds_;
    Expected& expected_;
    int& steps_;
    std::vector<Index> variables_;
};

} // namespace

Expected run_in_plain_cpp(const Program& program, const Launch& launch, bool checks_bounds) {
    Expected expected;
    int steps = 30'000;
    for (Index y = 0; y < launch.size[1]; ++y)
        for (Index x = 0; x < launch.size[0]; ++x) {
            Item item(launch, {x, y}, checks_bounds, expected, steps);
            try {
                item.run(program.body);
                expected.results.push_back(item.result);
            } catch (const End& end) {
                expected.results.push_back(0);
                if (!end.message.empty()) expected.failures[{x, y}] = end.message;
            } catch (const TooLong&) {
                expected.takes_too_long = true;
                return expected;
            }
        }
    return expected;
}

} // namespace lathe::fuzz::indices
