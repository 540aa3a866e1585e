// A program as a kernel.
#include "fuzz/indices/program.hpp"

#include <deque>

namespace lathe::fuzz::indices {
namespace {

using Number = Value<Index>;

template <std::integral T>
Number binary(Op op, Value<T> a, Value<T> b) {
    const auto held = [](const auto& result) { return cast<Index>(cast<T>(result)); };
    switch (op) {
    case Op::add: return held(a + b);
    case Op::subtract: return held(a - b);
    case Op::multiply: return held(a * b);
    case Op::divide: return held(a / b);
    case Op::remainder: return held(a % b);
    case Op::shift_left: return held(a << b);
    case Op::shift_right: return held(a >> b);
    case Op::bit_and: return held(a & b);
    case Op::bit_or: return held(a | b);
    case Op::bit_xor: return held(a ^ b);
    case Op::min: return held(min(a, b));
    default: return held(max(a, b));
    }
}

class Body {
public:
    Body(std::array<Number, 3> scalars, Span<const int> table, std::array<Span<const int>, span_count> spans,
         std::array<Number, span_count> shifts)
        : scalars_{scalars}, table_{table}, spans_{spans}, shifts_{shifts} {}

    void run(const std::vector<Statement>& block) {
        const std::size_t outer = variables_.size();
        for (const Statement& statement : block) execute(statement);
        while (variables_.size() > outer) variables_.pop_back();
    }

    Var<unsigned> result = 1U;

private:
    void mix(const Number& value) {
        result = result * 31U + cast<unsigned>(value) + cast<unsigned>(value >> 32);
    }

    Value<bool> condition(const Expression& e) {
        const auto second = [&] { return condition(e.operands[1]); };
        if (e.op == Op::negation) return !condition(e.operands[0]);
        if (e.op == Op::both) return select(condition(e.operands[0]), second, false);
        if (e.op == Op::either) return select(condition(e.operands[0]), true, second);
        const Number left = value(e.operands[0]);
        const Number right = value(e.operands[1]);
        return with_type(e.type, [&]<class T>(T) -> Value<bool> {
            const Value<T> a = cast<T>(left);
            const Value<T> b = cast<T>(right);
            if (e.op == Op::less) return a < b;
            if (e.op == Op::less_equal) return a <= b;
            if (e.op == Op::equal) return a == b;
            return a != b;
        });
    }

    Number value(const Expression& e) {
        switch (e.op) {
        case Op::constant: return e.number;
        case Op::scalar: return scalars_[e.number];
        case Op::variable: return variables_[e.number];
        case Op::global_id: return global_id(static_cast<int>(e.number));
        case Op::local_id: return local_id();
        case Op::group_id: return group_id();
        case Op::global_size: return global_size();
        case Op::data: return cast<Index>(table_[value(e.operands[0]) & (table_size - 1)]);
        case Op::choose: {
            const Value<bool> chosen = condition(e.operands[0]);
            const Number first = value(e.operands[1]);
            return select(chosen, first, value(e.operands[2]));
        }
        default: break;
        }
        const Number first = value(e.operands[0]);
        return with_type(e.type, [&]<class T>(T) -> Number {
            if (e.op == Op::convert) return cast<Index>(cast<T>(first));
            if (e.op == Op::absolute) return cast<Index>(cast<T>(abs(cast<T>(first))));
            const Number second = value(e.operands[1]);
            return binary<T>(e.op, cast<T>(first), cast<T>(second));
        });
    }

    void iteration(const Statement& loop, const Number& counter) {
        variables_.push_back(counter);
        run(loop.body);
        variables_.pop_back();
    }

    template <std::integral T>
    void repeat(const Statement& loop) {
        Var<T> first = cast<T>(value(loop.operands[0]));
        Var<T> last = cast<T>(value(loop.operands[1]));
        // As a variable, so that a step of zero fails when it runs.
        const Var step = cast<std::make_signed_t<T>>(value(loop.operands[2]));
        if (loop.action == Do::count) {
            for (auto k : range(first, last, step)) iteration(loop, cast<Index>(k));
        } else if (loop.action == Do::advance) {
            while_([&] { return first < last; }, [&] {
                iteration(loop, cast<Index>(first));
                first += cast<T>(step);
            });
        } else if (loop.action == Do::halve) {
            while_([&] { return first > 0; }, [&] {
                iteration(loop, cast<Index>(first));
                first >>= 1;
            });
        } else {
            while_([&] { return first < last; }, [&] {
                const Value<T> middle = first + (last - first) / 2;
                iteration(loop, cast<Index>(middle));
                if_(cast<Index>(middle) < global_id(), [&] { first = middle + 1; }).else_([&] {
                    last = middle;
                });
            });
        }
    }

    void execute(const Statement& s) {
        switch (s.action) {
        case Do::define: return variables_.push_back(value(s.operands[0]));
        case Do::read: return mix(cast<Index>(spans_[s.number][value(s.operands[0]) - shifts_[s.number]]));
        case Do::mix: return mix(value(s.operands[0]));
        case Do::branch:
            if (s.otherwise.empty())
                if_(condition(s.operands[0]), [&] { run(s.body); });
            else
                if_(condition(s.operands[0]), [&] { run(s.body); }).else_([&] { run(s.otherwise); });
            return;
        case Do::leave_if: if_(condition(s.operands[0]), [] { return_(); }); return;
        case Do::barrier: return barrier();
        default: break;
        }
        if (s.type == Type::i64) return repeat<Index>(s);
        return s.type == Type::i32 ? repeat<int>(s) : repeat<unsigned>(s);
    }

    std::array<Number, 3> scalars_;
    Span<const int> table_;
    std::array<Span<const int>, span_count> spans_;
    std::array<Number, span_count> shifts_;
    std::deque<Number> variables_;
};

} // namespace

AnyKernel trace(const Program& program) {
    const auto body = [&](Span<unsigned, 2> out, Var<int> first, Var<int> second, Var<Index> third,
                          Span<const int> table, Span<const int> span0, Span<const int> span1,
                          Var<Index> shift0, Var<Index> shift1) {
        Body state({cast<Index>(first), cast<Index>(second), third}, table, {span0, span1}, {shift0, shift1});
        state.run(program.body);
        out(global_id(1), global_id(0)) = state.result;
    };
    return Kernel{"indices(out, first, second, third, table, span0, span1, shift0, shift1)", body};
}

} // namespace lathe::fuzz::indices
