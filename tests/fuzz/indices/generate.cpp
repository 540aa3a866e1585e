// Draws programs, which are mostly of the kind that can be proved, and launches, whose scalars lie near each
// wrap.
#include "fuzz/indices/program.hpp"

namespace lathe::fuzz::indices {
namespace {

Index between(std::mt19937_64& random, Index low, Index high) {
    return low + static_cast<Index>(random() % static_cast<std::uint64_t>(high - low + 1));
}

template <std::copyable T>
T one_of(std::mt19937_64& random, std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
}

Index near_a_wrap(std::mt19937_64& random) {
    const auto edge = one_of<Index>(random, {256, 32768, -32768, Index{1} << 30, Index{1} << 31,
                                             -(Index{1} << 31), Index{1} << 32, INT64_MAX});
    return static_cast<Index>(static_cast<std::uint64_t>(edge) +
                              static_cast<std::uint64_t>(between(random, -40, 8)));
}

class Generator {
public:
    explicit Generator(std::mt19937_64& random)
        : random_{random},
          usual_type_{one_of(random, {Type::i64, Type::i64, Type::i32, Type::i32, Type::u32})} {}

    Program run() {
        program_.is_grid = chance(30);
        program_.body = block(0, program_.is_grid);
        if (program_.spans == 0) program_.body.push_back(read());
        return std::move(program_);
    }

private:
    bool chance(int percent) { return between(random_, 0, 99) < percent; }
    Type type() { return chance(90) ? usual_type_ : static_cast<Type>(between(random_, 0, 4)); }
    static Expression constant(Index value) { return {Op::constant, Type::i64, value}; }

    Expression uniform() {
        if (chance(45)) return {Op::scalar, Type::i64, between(random_, 0, 2)};
        if (chance(15)) return {Op::global_size, Type::i64, 0};
        return constant(chance(5) ? near_a_wrap(random_) : between(random_, -3, 20));
    }

    Expression varying() {
        if (variables_ > 0 && chance(65))
            return {Op::variable, Type::i64,
                    chance(50) ? variables_ - 1 : between(random_, 0, variables_ - 1)};
        if (program_.is_grid && chance(40))
            return {one_of(random_, {Op::local_id, Op::group_id}), Type::i64, 0};
        return {Op::global_id, Type::i64, chance(80) ? 0 : 1};
    }

    Expression number(int depth) {
        if (depth <= 0) return chance(80) ? varying() : uniform();
        const auto small = [&] { return chance(70) ? constant(between(random_, 1, 6)) : uniform(); };
        const Op op =
            one_of(random_, {Op::add,         Op::add,      Op::add,     Op::subtract,  Op::subtract,
                             Op::multiply,    Op::multiply, Op::divide,  Op::remainder, Op::shift_left,
                             Op::shift_right, Op::bit_and,  Op::bit_or,  Op::bit_xor,   Op::min,
                             Op::max,         Op::choose,   Op::convert, Op::absolute,  Op::data});
        Expression first = number(depth - 1);
        switch (op) {
        case Op::convert: return {op, static_cast<Type>(between(random_, 0, 4)), 0, {first}};
        case Op::absolute:
        case Op::data: return {op, type(), 0, {first}};
        case Op::choose: return {op, Type::i64, 0, {condition(0), first, number(depth - 1)}};
        case Op::add:
        case Op::subtract:
            if (chance(15))
                return {op,
                        type(),
                        0,
                        {first, {one_of(random_, {Op::remainder, Op::divide}), type(), 0, {first, small()}}}};
            [[fallthrough]];
        case Op::min:
        case Op::max: return {op, type(), 0, {first, chance(60) ? uniform() : number(depth - 1)}};
        default: return {op, type(), 0, {first, small()}};
        }
    }

    Expression condition(int depth) {
        if (depth > 0 && chance(10)) return {Op::negation, Type::i64, 0, {condition(depth - 1)}};
        if (depth > 0 && chance(35))
            return {one_of(random_, {Op::both, Op::either}),
                    Type::i64,
                    0,
                    {condition(depth - 1), condition(depth - 1)}};
        Expression compare{
            one_of(random_, {Op::less, Op::less, Op::less_equal, Op::less_equal, Op::equal, Op::not_equal}),
            type(),
            0,
            {number(chance(40)), chance(75) ? uniform() : number(chance(30))}};
        if (chance(40)) std::swap(compare.operands[0], compare.operands[1]);
        return compare;
    }

    Statement read() {
        const int span = program_.spans < span_count ? program_.spans++
                                                     : static_cast<int>(between(random_, 0, span_count - 1));
        return {Do::read, Type::i64, span, {number(static_cast<int>(between(random_, 0, 2)))}};
    }

    Statement loop(int depth, bool in_step) {
        const Do action =
            one_of(random_, {Do::count, Do::count, Do::count, Do::advance, Do::halve, Do::search});
        const bool is_uniform = in_step && chance(60);
        const Type counter = action == Do::count || action == Do::advance
                                 ? usual_type_
                                 : one_of(random_, {Type::i64, Type::i32});
        Expression first = chance(40)                 ? constant(between(random_, 0, 2))
                           : is_uniform || chance(40) ? uniform()
                                                      : number(chance(30));
        Expression last = is_uniform || chance(70) ? uniform() : number(chance(50));
        if (chance(40))
            last = {Op::add, counter, 0, {first, chance(50) ? uniform() : constant(between(random_, 0, 70))}};
        Expression step = chance(50)   ? constant(1)
                          : chance(70) ? constant(between(random_, 2, 8))
                                       : uniform();
        if (action == Do::halve || (action == Do::count && chance(20))) {
            std::swap(first, last);
            step = constant(-between(random_, 1, 3));
        }
        ++variables_;
        // Which half a search takes depends on the work-item.
        Statement made{
            action, counter, 0, {first, last, step}, block(depth + 1, is_uniform && action != Do::search)};
        --variables_;
        return made;
    }

    /// `in_step`: the whole group gets here together.
    std::vector<Statement> block(int depth, bool in_step) {
        const int outer_variables = variables_;
        std::vector<Statement> made;
        for (Index count = between(random_, 1, depth == 0 ? 3 : 2); count > 0; --count) {
            if (chance(25)) {
                made.push_back(
                    {Do::define, Type::i64, 0, {number(static_cast<int>(between(random_, 1, 2)))}});
                ++variables_;
            }
            if (!program_.is_grid && chance(10)) made.push_back({Do::leave_if, Type::i64, 0, {condition(1)}});
            if (in_step && chance(40)) made.push_back({Do::barrier});
            if (depth < 3 && chance(30))
                made.push_back({Do::branch,
                                Type::i64,
                                0,
                                {condition(1)},
                                block(depth + 1, false),
                                chance(30) ? block(depth + 1, false) : std::vector<Statement>{}});
            else if (depth < 2 && chance(45))
                made.push_back(loop(depth, in_step));
            else if (program_.spans < span_count || chance(30))
                made.push_back(read());
            else
                made.push_back({Do::mix, Type::i64, 0, {number(2)}});
        }
        variables_ = outer_variables;
        return made;
    }

    std::mt19937_64& random_;
    Type usual_type_;
    Program program_;
    int variables_ = 0;
};

} // namespace

Program generate(std::mt19937_64& random) { return Generator(random).run(); }

Launch random_launch(const Program& program, std::mt19937_64& random) {
    Launch launch{.size = {between(random, 1, 150), random() % 3 == 0 ? between(random, 2, 11) : 1},
                  .group_size = {1, 1}};
    if (program.is_grid) {
        launch.group_size[0] = one_of<Index>(random, {7, 32, 48});
        launch.size = {launch.group_size[0] * between(random, 1, 3), 1};
    }
    for (Index& scalar : launch.scalars)
        scalar = random() % 6 == 0 ? near_a_wrap(random) : between(random, -4, 70);
    for (const int narrow : {0, 1}) launch.scalars[narrow] = static_cast<int>(launch.scalars[narrow]);
    for (int& entry : launch.table) entry = static_cast<int>(between(random, -5, 40));
    return launch;
}

} // namespace lathe::fuzz::indices
