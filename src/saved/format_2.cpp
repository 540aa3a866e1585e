// Writes and reads format 2, from one list of each record's tags.
//
// A record is a run of fields in any order. A field is its tag, its length in bytes, and its value: a number,
// a text or a record. Tags, lengths and numbers are unsigned LEB128, and a list is one field for each item. A
// field that is absent keeps its member's default, and one of an unknown tag is skipped. So never reuse a
// tag, nor change a default.
#include "saved/format.hpp"

#include <llvm/Support/LEB128.h>

namespace lathe::detail {
namespace {

template <class T, class Of>
concept Is = std::same_as<std::remove_const_t<T>, Of>;

template <class T>
concept Word = std::integral<T> || std::is_enum_v<T>;

template <class T>
concept List = std::ranges::range<T> && !std::same_as<T, std::string>;

/// What the lists below call with each tag and its member.
template <class F>
concept Visitor = std::invocable<F&, unsigned, int&>;

void fields(Is<ElementType> auto& x, Visitor auto field) {
    field(1, x.name);
    field(2, x.size);
    field(3, x.alignment);
    field(4, x.aggregate);
    field(5, x.scalar);
    field(6, x.layout);
}

void fields(Is<Parameter> auto& x, Visitor auto field) {
    field(1, x.name);
    field(2, x.kind);
    field(3, x.type);
    field(4, x.rank);
    field(5, x.writable);
}

void fields(Is<Options> auto& x, Visitor auto field) {
    field(1, x.launch_bounds.max_group_size);
    field(2, x.launch_bounds.min_groups_per_unit);
    field(3, x.checked);
    field(4, x.contract);
    field(5, x.fast_math);
    field(6, x.subgroup_size);
}

void fields(Is<Features> auto& x, Visitor auto field) {
    field(1, x.barriers);
    field(2, x.shared_memory);
    field(3, x.subgroups);
    field(4, x.atomics);
    field(5, x.status);
}

void fields(Is<Signature> auto& x, Visitor auto field) {
    field(1, x.name);
    field(2, x.options);
    field(3, x.parameters);
    field(4, x.features);
    field(5, x.static_shared_bytes);
    field(6, x.static_private_bytes);
    field(7, x.placed_shared_arrays);
}

void fields(Is<Site> auto& x, Visitor auto field) {
    field(1, x.kind);
    field(2, x.subject);
    field(3, x.file);
    field(4, x.line);
    field(5, x.dimension);
    field(6, x.values);
}

void fields(Is<LaunchArrays::Array> auto& x, Visitor auto field) {
    field(1, x.shared);
    field(2, x.site);
    field(3, x.element_size);
    field(4, x.rank);
}

void fields(Is<LaunchInput> auto& x, Visitor auto field) {
    field(1, x.kind);
    field(2, x.owner);
    field(3, x.at);
    field(4, x.size);
}

void fields(Is<LaunchArrays> auto& x, Visitor auto field) {
    field(1, x.arrays);
    field(2, x.inputs);
    field(3, x.bitcode);
}

void fields(Is<ArgumentTable::Row> auto& x, Visitor auto field) {
    field(1, x.slot.role);
    field(2, x.slot.owner);
    field(3, x.slot.dimension);
    field(4, x.info.name);
    field(5, x.info.type_name);
    field(6, x.info.address_space);
    field(7, x.info.access);
    field(8, x.info.qualifiers);
    field(9, x.info.size);
    field(10, x.info.alignment);
    field(11, x.info.offset);
    field(12, x.info.implicit);
    field(13, x.base_type_name);
}

void fields(Is<Capabilities> auto& x, Visitor auto field) {
    field(1, x.kind);
    field(2, x.set);
    field(3, x.compute_capability);
    field(4, x.suffix);
    field(5, x.ptx_version);
    field(6, x.cpu_features);
}

void fields(Is<CodeTraits> auto& x, Visitor auto field) {
    field(1, x.can_fail);
    field(2, x.flat_groups);
    field(3, x.short_addresses);
    field(4, x.items_per_thread);
    field(5, x.dimension_of_items);
}

void fields(Is<SavedCode> auto& x, Visitor auto field) {
    field(1, x.target);
    field(2, x.code.needs);
    field(3, x.code.level);
    field(4, x.code.traits);
    field(5, x.code.entry);
    field(6, x.code.arguments.rows);
    field(7, x.code.arguments.bytes);
    field(8, x.code.bytes);
    field(9, x.tuned);
    field(10, x.rank);
    field(11, x.strided);
}

void fields(Is<SavedKernel> auto& x, Visitor auto field) {
    field(1, x.kernel.signature);
    field(2, x.kernel.sites);
    field(3, x.kernel.launch_arrays);
    field(4, x.kernel.fingerprint);
    field(5, x.kernel.loops);
    field(6, x.constants);
    field(7, x.codes);
}

constexpr std::size_t longest_number = 10;

std::string number_bytes(std::uint64_t number) {
    std::uint8_t bytes[longest_number] = {};
    return {bytes, bytes + llvm::encodeULEB128(number, bytes)};
}

std::uint64_t take_number(std::string_view& in) {
    const auto* start = reinterpret_cast<const std::uint8_t*>(in.data());
    unsigned length = 0;
    const char* error = nullptr;
    // LLVM would shift past 64 bits in a longer one.
    const std::uint8_t* end = start + std::min(in.size(), longest_number);
    const std::uint64_t number = llvm::decodeULEB128(start, &length, end, &error);
    require_intact(error == nullptr, "a number is cut short, or too long");
    in.remove_prefix(length);
    return number;
}

template <class T>
std::string bytes_of(const T& value);

struct FieldWriter {
    std::string& out;

    template <class T>
    void operator()(unsigned tag, const T& member) const {
        if constexpr (List<T>) {
            for (const auto& item : member) (*this)(tag, item);
        } else {
            const std::string bytes = bytes_of(member);
            out += number_bytes(tag);
            out += number_bytes(bytes.size());
            out += bytes;
        }
    }
};

template <class T>
std::string bytes_of(const T& value) {
    if constexpr (Word<T>) {
        return number_bytes(static_cast<std::uint64_t>(value));
    } else if constexpr (std::same_as<T, std::string>) {
        return value;
    } else {
        std::string record;
        fields(value, FieldWriter{record});
        return record;
    }
}

template <class T>
void read(std::string_view in, T& value);

/// Gives one field to the member that has its tag, if any has.
struct FieldReader {
    std::uint64_t found;
    std::string_view bytes;

    template <class T>
    void operator()(unsigned tag, T& member) const {
        if (tag == found) read(bytes, member);
    }
};

template <class T>
void read(std::string_view in, T& value) {
    if constexpr (Word<T>) {
        value = checked_number<T>(take_number(in));
        require_intact(in.empty(), "a field has more than its number");
    } else if constexpr (std::same_as<T, std::string>) {
        value = in;
    } else if constexpr (List<T>) {
        read(in, value.emplace_back());
    } else {
        while (!in.empty()) {
            const std::uint64_t tag = take_number(in);
            const std::uint64_t length = take_number(in);
            require_intact(length <= in.size(), "it ends too soon");
            fields(value, FieldReader{tag, in.substr(0, length)});
            in.remove_prefix(length);
        }
    }
}

} // namespace

std::string write_format_2(const SavedKernel& saved) { return bytes_of(saved); }

SavedKernel read_format_2(std::string_view fields) {
    SavedKernel saved;
    read(fields, saved);
    return saved;
}

} // namespace lathe::detail
