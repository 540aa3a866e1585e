// Makes a walk's arguments, and traces the way from its coordinates to its elements.
#include "runtime/walk.hpp"

#include "runtime/regions.hpp"
#include "trace/formulas.hpp"

#include <lathe/dsl/numbers.hpp>

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace lathe::detail {
namespace {

using Kind = Leaf::Kind;

/// For each divisor: itself, a multiplier and a shift.
constexpr std::size_t numbers_of_divisor = 3;

/// Granlund and Montgomery's: for any n below 2^bits, n / divisor is (n * multiplier) >> (bits + log), where
/// log is that of the divisor, rounded up.
std::array<Index, numbers_of_divisor> division_by(Index divisor, bool is_wide) {
    __extension__ using Product = unsigned __int128;
    const auto by = static_cast<std::uint64_t>(std::max<Index>(divisor, 2));
    const auto shift = static_cast<int>(std::bit_width(by - 1)) + (is_wide ? 63 : 31);
    return {divisor, static_cast<Index>((Product{1} << shift) / by + 1), is_wide ? shift - 64 : shift};
}

std::vector<Field> fields_of(const Leaf& leaf) {
    if (leaf.fields) return leaf.fields();
    const TypeInfo& type = *leaf.region.type;
    if (!type.aggregate) return {{0, type.scalar}};
    const std::uint32_t word = std::min(type.alignment, 4U);
    std::vector<Field> words;
    for (std::size_t offset = 0; offset < type.size; offset += word)
        words.push_back({offset, word == 4 ? Scalar::u32 : word == 2 ? Scalar::u16 : Scalar::u8});
    return words;
}

bool same_layout(const Region& a, const Region& b) { return same_extents(a, b) && same_places(a, b); }

} // namespace

Walk::Walk(const Source& source, std::span<const Leaf> outputs) : source_{source}, shape_{source.shape()} {
    operands_.reserve(outputs.size() + source.leaves().size());
    for (const Leaf& output : outputs) operands_.push_back({output, output.region, true});
    for (const Leaf& leaf : source.leaves()) operands_.push_back({leaf, leaf.region, false});
    layouts_.push_back(&shape_);
    for (Operand& operand : operands_)
        if (operand.leaf.kind == Kind::elements || operand.leaf.kind == Kind::index)
            layouts_.push_back(&operand.layout);
}

/// One element if it only repeats that, and one row if the walk's single coordinate can step through it.
Layout<Index> Walk::least_layout(const Operand& operand) const {
    if (!operand.is_output && fastest_axis(operand.layout) < 0 && count_from(shape_, 0) > 1) return {0};
    if (!is_flat() || shape_.rank == 1) return operand.layout;
    Layout<Index> row = operand.layout;
    collapse({&row}, {0, 0, row.rank});
    return row.rank == 1 ? row : operand.layout;
}

void Walk::add_number(Index number, llvm::SmallVectorImpl<Argument>& arguments) {
    number_arguments_.push_back(arguments.size());
    arguments.push_back({ParameterKind::value, &ElementTraits<Index>::info, &numbers_.emplace_back(number)});
}

void Walk::add_operand(Operand& operand, llvm::SmallVectorImpl<Argument>& arguments, KernelKey& key) {
    const Leaf& leaf = operand.leaf;
    operand.argument = arguments.size();
    operand.twin = &operand - operands_.data();
    std::uint64_t unit_strides = 0;
    switch (leaf.kind) {
    case Kind::value:
        arguments.push_back({ParameterKind::value, leaf.region.type, leaf.bytes.data()});
        if (leaf.cell)
            arguments.back() = {
                ParameterKind::value, leaf.region.type, leaf.cell.get(), nullptr, false, &leaf.cell};
        break;
    case Kind::whole:
        arguments.push_back({ParameterKind::span, leaf.region.type, nullptr, &leaf.region, leaf.is_written});
        break;
    case Kind::index:
        static_cast<Layout<Index>&>(operand.region) = least_layout(operand);
        for (const Index stride : std::span(operand.region.strides).first(operand.region.rank)) {
            unit_strides = 3 * unit_strides + std::min<Index>(stride, 2);
            if (stride > 1) add_number(stride, arguments);
        }
        break;
    case Kind::elements:
        operand.region = with_layout(leaf.region, least_layout(operand));
        // A buffer that is named twice is one argument, so the launch finds no overlap, and the kernel one
        // load.
        operand.twin = llvm::find_if(operands_, [&](const Operand& other) {
            return other.leaf.kind == Kind::elements && other.region.type == operand.region.type &&
                   same_layout(other.region, operand.region);
        }) - operands_.begin();
        if (&operands_[operand.twin] == &operand)
            arguments.push_back(
                {ParameterKind::span, leaf.region.type, nullptr, &operand.region, operand.is_output});
    }
    key.push_back(static_cast<std::uint64_t>(leaf.kind) | operand.region.rank << 4 | unit_strides << 8 |
                  operand.twin << 24);
}

void Walk::settle(AxisGroups groups, llvm::SmallVectorImpl<Argument>& arguments, KernelKey& key) {
    groups_ = groups;
    const bool divides = std::ranges::max(groups) > 1;
    is_wide_ = divides && count_from(shape_, 0) > INT32_MAX;
    key.push_back(groups[0] | groups[1] << 4 | groups[2] << 8 | int{is_wide_} << 12);
    // A formula stands for the types of its operands too.
    if (const auto& formula = source_.formula().traced()) {
        key.push_back(serial_of(*formula));
    } else {
        const TypeInfo& moved = *source_.results().front();
        key.append({0, std::hash<std::string_view>{}(moved.name), moved.size, moved.alignment, moved.layout});
    }
    numbers_.reserve((operands_.size() + numbers_of_divisor) * max_rank);
    for (Operand& operand : operands_) add_operand(operand, arguments, key);
    first_divisor_ = arguments.size();
    for (int first = 0; const int group : groups) {
        for (int axis = first + 1; axis < first + group; ++axis)
            for (const Index number : division_by(shape_.extents[axis], is_wide_))
                add_number(number, arguments);
        first += group;
    }
}

const char* Walk::name_of(std::size_t argument) const {
    for (const Operand& operand : operands_)
        if (operand.argument == argument && operand.leaf.name) return operand.leaf.name;
    return nullptr;
}

void Walk::begin_trace() {
    for (Operand& operand : operands_) {
        const Kind kind = operand.leaf.kind;
        if (kind == Kind::value)
            operand.value = trace::parameter_place(operand.argument, fields_of(operand.leaf));
        if (kind == Kind::whole) operand.view = trace::parameter_view(operand.argument);
        // The host has compared the sizes.
        if (kind == Kind::elements && &operands_[operand.twin] == &operand)
            operand.view = trace::unchecked(trace::parameter_view(operand.argument));
    }
    for (const std::size_t argument : number_arguments_)
        traced_numbers_.emplace_back(argument, trace::parameter_place(argument));
}

Value<Index> Walk::number(std::size_t argument) const {
    const auto* found = std::ranges::find(traced_numbers_, argument, &std::pair<std::size_t, Place>::first);
    return Value<Index>{trace::load(found->second, Scalar::i64)};
}

Value<Index> Walk::quotient(const Value<Index>& dividend, std::size_t divisor) const {
    const Value<Index> multiplier = number(divisor + 1);
    const Value<Index> shift = number(divisor + 2);
    if (is_wide_)
        return cast<Index>(mul_hi(cast<std::uint64_t>(dividend), cast<std::uint64_t>(multiplier)) >> shift);
    const auto low_half = [](const Value<Index>& x) { return cast<std::uint64_t>(cast<std::uint32_t>(x)); };
    return cast<int>(low_half(dividend) * low_half(multiplier) >> shift);
}

Walk::Position Walk::locate(std::span<const Handle> coordinates) const {
    Position at{llvm::SmallVector<Handle, max_rank>(shape_.rank), coordinates.back()};
    std::size_t first_divisor = first_divisor_;
    int first = 0;
    for (std::size_t n = 0; n < groups_.size(); first += groups_[n++]) {
        if (groups_[n] == 0) continue;
        Handle rest = coordinates[n + coordinates.size() - groups_.size()];
        for (int later = groups_[n] - 1; later > 0; --later) {
            const std::size_t divisor = first_divisor + numbers_of_divisor * (later - 1);
            const Value<Index> whole = quotient(Value<Index>{rest}, divisor);
            at.indices[first + later] = (Value<Index>{rest} - whole * number(divisor)).emit();
            rest = whole.emit();
        }
        at.indices[first] = rest;
        first_divisor += numbers_of_divisor * (groups_[n] - 1);
    }
    return at;
}

namespace {

std::span<const Handle> indices_for(const Walk::Operand& operand, const Walk::Position& at) {
    if (operand.region.rank == std::ssize(at.indices)) return at.indices;
    return {&at.flat, static_cast<std::size_t>(operand.region.rank)};
}

} // namespace

Place Walk::element(const Operand& operand, const Position& at) const {
    return trace::element(operands_[operand.twin].view, indices_for(operand, at), Where::current());
}

Value<Index> Walk::index_of(const Operand& operand, const Position& at) const {
    Var<Index> sum;
    std::size_t next = operand.argument;
    for (int axis = 0; const Handle index : indices_for(operand, at)) {
        const Index stride = operand.region.strides[axis++];
        if (stride == 1) sum += Value<Index>{index};
        if (stride > 1) sum += Value<Index>{index} * number(next++);
    }
    return sum;
}

void Walk::copy(const Operand& operand, Place to, Place from) {
    trace::copy(to, from, fields_of(operand.leaf));
}

llvm::SmallVector<Place, 2> Walk::evaluate(const Position& at,
                                           llvm::function_ref<Place(const Operand&)> element_of) const {
    llvm::SmallVector<Place, 2> results;
    llvm::SmallVector<View> arguments;
    const auto add_variable = [&](const TypeInfo& type) {
        const Place variable = trace::variable(type);
        arguments.push_back(trace::view_of(variable, type, 1));
        return variable;
    };
    const auto& formula = source_.formula().traced();
    if (formula)
        for (const TypeInfo* type : source_.results()) results.push_back(add_variable(*type));
    for (const Operand& operand : operands_) {
        if (operand.is_output) continue;
        if (operand.leaf.kind == Kind::whole) {
            arguments.push_back(operand.view);
            continue;
        }
        const Place variable = add_variable(*operand.leaf.region.type);
        if (operand.leaf.kind == Kind::index)
            trace::store(variable, index_of(operand, at).emit());
        else
            copy(operand, variable, operand.leaf.kind == Kind::value ? operand.value : element_of(operand));
        if (!formula) results.push_back(variable);
    }
    if (formula) trace::call(formula, arguments);
    return results;
}

void read_results(const Walk& walk, std::span<const Handle> coordinates, std::span<Place> results) {
    const Walk::Position at = walk.locate(coordinates);
    const auto all =
        walk.evaluate(at, [&](const Walk::Operand& operand) { return walk.element(operand, at); });
    std::copy_n(all.begin(), results.size(), results.begin());
}

bool is_flat(const Walk& walk) { return walk.is_flat(); }

} // namespace lathe::detail
