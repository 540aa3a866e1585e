// Cuts boxes into chunks, and moves them as late as a card may.
#include "simulators/cuda/tensor_copies.hpp"

#include "simulators/cuda/tensor_map.hpp"
#include "simulators/settings.hpp"

#include <cstring>

namespace lathe::simulator {

struct TensorStore {
    AsyncRead source{"a TMA store"};
    std::vector<std::pair<Word, Chunk>> writes;
};

namespace {

constexpr Word chunk_bytes = sizeof(Chunk);
using Coordinates = std::array<std::int64_t, TensorMap::most_dimensions>;

TensorMap read_map(Thread& thread, const Operand& operand, Spaces& spaces) {
    const Word address = thread.read(operand);
    const Word offset = address % Memory::shared_window;
    const bool is_parameter = address - offset == Memory::local_window && offset < spaces.parameters_end;
    if (!is_parameter && address - offset <= Memory::local_window)
        throw Fault(
            "a tensor map's address is not the generic one of a kernel's parameter or of global memory");
    if (address % TensorMap::alignment != 0) throw Fault("a tensor map's address is not a multiple of 64");
    TensorMap map;
    std::memcpy(
        &map, is_parameter ? within(thread.stack, offset, sizeof map) : spaces.global.at(address, sizeof map),
        sizeof map);
    if (map.signature != TensorMap::valid_signature)
        throw Fault("a tensor map that the driver did not encode");
    if (map.rank != operand.parts.size()) throw Fault("a TMA copy's rank is not that of its tensor map");
    return map;
}

Coordinates corner_of(const Thread& thread, const Operand& operand) {
    Coordinates corner = {};
    for (std::size_t i = 0; i < operand.parts.size(); ++i)
        corner[i] = static_cast<std::int32_t>(thread.read(operand.parts[i]));
    return corner;
}

/// In shared memory a box is dense, with the first dimension innermost, before the swizzle. Each row starts
/// at a whole chunk of the tensor, so only the tensor's far edge can cut a chunk.
Box box_at(const TensorMap& map, const Coordinates& corner, Word start) {
    if (start % 128 != 0) throw Fault("a TMA box's shared address is not a multiple of 128");
    // A negative place wraps round, to beyond any extent.
    const Word first_byte = corner[0] * map.strides[0];
    if (first_byte % chunk_bytes != 0)
        throw Fault("a TMA box's inner coordinate is not a multiple of 16 bytes");
    const Word row_end = map.extents[0] * map.strides[0];
    const Word rows = Word{map.box[1]} * map.box[2] * map.box[3] * map.box[4];
    if (rows * map.box[0] * map.strides[0] > Word{1} << 18)
        throw Fault("a TMA box is larger than shared memory");
    Box box;
    for (Word row = 0; row < rows; ++row) {
        Word row_address = map.address;
        bool is_inside = true;
        for (Word i = 1, rest = row; i < map.rank; rest /= map.box[i++]) {
            const Word place = corner[i] + rest % map.box[i];
            is_inside &= place < map.extents[i];
            row_address += place * map.strides[i];
        }
        for (Word along = 0; along < map.box[0] * map.strides[0]; along += chunk_bytes) {
            const Word byte = first_byte + along;
            const Word inside = is_inside && byte < row_end ? std::min(row_end - byte, chunk_bytes) : 0;
            box.push_back(
                {swizzled(start + box.size() * chunk_bytes, map.swizzle), row_address + byte, inside});
        }
    }
    return box;
}

void write_stores(Thread& thread, Word spared, Spaces& spaces) {
    thread.unwritten_stores.wait(spared, [&](const std::shared_ptr<TensorStore>& store) {
        for (const auto& [address, chunk] : store->writes)
            std::ranges::copy(chunk, spaces.in_global_memory(address, chunk_bytes));
    });
}

} // namespace

Box start_tensor_load(Thread& thread, const Instruction& in, Spaces& spaces) {
    const TensorMap map = read_map(thread, in.operands[1], spaces);
    Box box = box_at(map, corner_of(thread, in.operands[1]), shared_address(thread, in.operands[0]));
    for (const BoxPiece& piece : box) {
        std::byte* to = spaces.shared.at(piece.shared, chunk_bytes);
        std::fill_n(to, chunk_bytes, poison);
        spaces.shared.note_write(to, chunk_bytes, SharedMemory::copy_in_flight);
    }
    return box;
}

void land_tensor_load(const Box& box, Spaces& spaces) {
    for (const BoxPiece& piece : box) {
        std::byte* to = spaces.shared.at(piece.shared, chunk_bytes);
        std::memset(to, 0, chunk_bytes);
        if (piece.bytes_inside > 0)
            std::memcpy(to, spaces.in_global_memory(piece.global, piece.bytes_inside), piece.bytes_inside);
        spaces.shared.note_write(to, chunk_bytes, SharedMemory::async_proxy);
    }
}

void start_tensor_store(Thread& thread, const Instruction& in, Spaces& spaces) {
    const TensorMap map = read_map(thread, in.operands[0], spaces);
    const Coordinates corner = corner_of(thread, in.operands[0]);
    if (std::ranges::min(corner) < 0) throw Fault("a TMA store at a negative coordinate");
    const auto store = std::make_shared<TensorStore>();
    for (const BoxPiece& piece : box_at(map, corner, shared_address(thread, in.operands[1]))) {
        if (piece.bytes_inside == 0) continue;
        // A card writes the whole chunk, and says nothing.
        if (piece.bytes_inside < chunk_bytes && setting("LATHE_SIM_AS_RECORDED", 0) == 0)
            throw Fault("a TMA store clips in whole 16 bytes, and so writes past its map's inner extent");
        store->writes.emplace_back(piece.global, store->source.read(spaces.shared, piece.shared));
    }
    thread.unread_stores.add(store);
    thread.unwritten_stores.add(store);
}

void commit_tensor_stores(Thread& thread) {
    thread.unread_stores.commit();
    thread.unwritten_stores.commit();
}

void wait_for_tensor_stores(Thread& thread, const Instruction& in, Spaces& spaces) {
    const Word spared = in.operands[0].offset;
    thread.unread_stores.wait(
        spared, [&](const std::shared_ptr<TensorStore>& store) { store->source.finish(spaces.shared); });
    if (!in.has(Modifier::read)) write_stores(thread, spared, spaces);
}

void finish_tensor_stores(Thread& thread, Spaces& spaces) {
    if (!thread.unread_stores.empty()) throw Fault("a block exited with a TMA store outstanding");
    write_stores(thread, 0, spaces);
}

} // namespace lathe::simulator
