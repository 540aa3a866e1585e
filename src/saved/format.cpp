// Lists each structure's fields once, for both writing and reading, and checks what has been read.
#include "saved/format.hpp"
#include "model/numbers.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/xxhash.h>

#include <algorithm>

namespace lathe::detail {
namespace {

constexpr llvm::StringLiteral mark = "LATHE KERNEL ";
constexpr unsigned version = 2;

template <class T, class Of>
concept Is = std::same_as<std::remove_const_t<T>, Of>;

auto fields(Is<ElementType> auto& x) {
    return std::tie(x.name, x.size, x.alignment, x.aggregate, x.scalar, x.layout);
}
auto fields(Is<Parameter> auto& x) { return std::tie(x.name, x.kind, x.type, x.rank, x.writable); }
auto fields(Is<Options> auto& x) {
    return std::tie(x.launch_bounds.max_group_size, x.launch_bounds.min_groups_per_unit, x.checked,
                    x.contract, x.fast_math, x.subgroup_size);
}
auto fields(Is<Features> auto& x) {
    return std::tie(x.barriers, x.shared_memory, x.subgroups, x.atomics, x.status);
}
auto fields(Is<Signature> auto& x) {
    return std::tie(x.name, x.options, x.parameters, x.features, x.static_shared_bytes,
                    x.static_private_bytes, x.placed_shared_arrays);
}
auto fields(Is<Site> auto& x) { return std::tie(x.kind, x.subject, x.file, x.line, x.dimension, x.values); }
auto fields(Is<LaunchArrays::Array> auto& x) { return std::tie(x.shared, x.site, x.element_size, x.rank); }
auto fields(Is<LaunchInput> auto& x) { return std::tie(x.kind, x.owner, x.at, x.size); }
auto fields(Is<LaunchArrays> auto& x) { return std::tie(x.arrays, x.inputs, x.bitcode); }
auto fields(Is<ArgumentTable::Row> auto& x) {
    auto& info = x.info;
    return std::tie(x.slot.role, x.slot.owner, x.slot.dimension, info.name, info.type_name,
                    info.address_space, info.access, info.qualifiers, info.size, info.alignment, info.offset,
                    info.implicit, x.base_type_name);
}
auto fields(Is<SavedCode> auto& x) {
    return std::tie(x.triple, x.target, x.needs, x.level, x.tuned, x.rank, x.entry, x.arguments.rows,
                    x.arguments.bytes, x.bytes);
}
auto fields(Is<TracedKernel> auto& x) {
    return std::tie(x.signature, x.sites, x.launch_arrays, x.fingerprint, x.saved_constants, x.saved);
}

template <class T>
concept Word = std::integral<T> || std::is_enum_v<T>;

void require(bool condition, const char* problem) {
    if (!condition) throw Error(fmt::format("it is damaged: {}", problem));
}

template <std::destructible T>
void write(std::string& out, const T& value) {
    if constexpr (Word<T>) {
        out.resize(out.size() + 8);
        llvm::support::endian::write64le(&out[out.size() - 8], static_cast<std::uint64_t>(value));
    } else if constexpr (std::same_as<T, std::string>) {
        write(out, value.size());
        out += value;
    } else if constexpr (std::ranges::range<T>) {
        write(out, value.size());
        for (const auto& item : value) write(out, item);
    } else {
        std::apply([&](const auto&... field) { (write(out, field), ...); }, fields(value));
    }
}

template <std::destructible T>
void read(std::string_view& in, T& value) {
    if constexpr (Word<T>) {
        require(in.size() >= 8, "it ends too soon");
        const std::uint64_t word = llvm::support::endian::read64le(in.data());
        in.remove_prefix(8);
        value = static_cast<T>(word);
        require(static_cast<std::uint64_t>(value) == word, "a number is out of range");
    } else if constexpr (std::ranges::range<T>) {
        std::size_t count = 0;
        read(in, count);
        require(count <= in.size(), "it ends too soon");
        if constexpr (std::same_as<T, std::string>)
            value = in.substr(0, count), in.remove_prefix(count);
        else
            while (value.size() < count) read(in, value.emplace_back());
    } else {
        std::apply([&](auto&... field) { (read(in, field), ...); }, fields(value));
    }
}

void check_signature(const Signature& signature) {
    for (const Parameter& p : signature.parameters) {
        const bool is_span = p.kind == ParameterKind::span;
        require(p.kind <= ParameterKind::pipe && p.rank >= int{is_span} && p.rank <= (is_span ? max_rank : 0),
                "a parameter is of no known kind");
        require(p.type.scalar <= Scalar::f64 && p.type.size > 0 && std::has_single_bit(p.type.alignment) &&
                    (p.type.aggregate || p.type.size == info_of(p.type.scalar).size),
                "a parameter is of no known type");
    }
}

void check_arrays(const TracedKernel& kernel) {
    const std::vector<Parameter>& parameters = kernel.signature.parameters;
    const LaunchArrays& launch = kernel.launch_arrays;
    require(std::ranges::count(launch.arrays, true, &LaunchArrays::Array::shared) ==
                kernel.signature.placed_shared_arrays,
            "an array is missing");
    for (const LaunchArrays::Array& array : launch.arrays)
        require(array.site < kernel.sites.size() && array.rank >= 1 && array.rank <= max_rank,
                "an array is of no known kind");
    for (const auto& [kind, owner, at, size] : launch.inputs) {
        using Kind = LaunchInput::Kind;
        const Parameter* p = owner >= 0 && owner < std::ssize(parameters) ? &parameters[owner] : nullptr;
        require(kind == Kind::local_size ? at < 3
                : kind == Kind::extent
                    ? p && std::cmp_less(at, p->rank)
                    : kind == Kind::parameter && p && size <= 8 && std::uint64_t{at} + size <= p->type.size,
                "an array's extent depends on what is not there");
    }
}

void check_table(const Signature& signature, const ArgumentTable& table) {
    const bool has_block = !table.rows.empty() && table.rows.back().slot.role == Slot::Role::shared_block;
    require(std::ranges::equal(table.rows, lowered_slots(signature, {.gated = table.is_gated()}, has_block),
                               {}, &ArgumentTable::Row::slot),
            "a table does not match the signature");
    for (const auto& [slot, info, base_type] : table.rows)
        require(info.size <=
                        (slot.role == Slot::Role::value ? signature.parameters[slot.owner].type.size : 8) &&
                    info.offset <= table.bytes && info.size <= table.bytes - info.offset,
                "an argument lies outside its table");
}

} // namespace

std::string with_header(std::string_view fields) {
    std::string bytes = fmt::format("{}{}\n", mark.str(), version);
    write(bytes, llvm::xxh3_64bits(llvm::StringRef(fields)));
    return bytes.append(fields);
}

std::string encode(const TracedKernel& kernel) {
    std::string bytes;
    write(bytes, kernel);
    return with_header(bytes);
}

TracedKernel decode(std::string_view bytes) {
    llvm::StringRef header = bytes;
    unsigned found = 0;
    if (!header.consume_front(mark) || header.consumeInteger(10, found))
        throw Error("it is not a saved Lathe kernel");
    if (found < 1 || found > version)
        throw Error(
            fmt::format("it has format version {}, and this Lathe reads up to version {}; use a later Lathe",
                        found, version));
    require(header.consume_front("\n"), "it was copied as text, or cut short");
    bytes = header;
    std::uint64_t checksum = 0;
    read(bytes, checksum);
    require(checksum == llvm::xxh3_64bits(llvm::StringRef(bytes)), "its checksum is wrong");

    TracedKernel kernel;
    read(bytes, kernel);
    require(bytes.empty() && !kernel.saved.empty(), "it has no code, or more after it");
    check_signature(kernel.signature);
    check_arrays(kernel);
    require(std::ranges::count(kernel.signature.parameters, ParameterKind::constant, &Parameter::kind) ==
                std::ssize(kernel.saved_constants),
            "a Constant has no value");
    for (const Site& site : kernel.sites)
        require(std::ranges::all_of(site.values, [](Scalar type) { return type <= Scalar::f64; }),
                "a print is of no known type");
    for (const SavedCode& code : kernel.saved) check_table(kernel.signature, code.arguments);
    return kernel;
}

} // namespace lathe::detail
