// What a target brings to tiles. The defaults are those of a GPU with no special instructions.
#pragma once

#include "model/arrangement.hpp"
#include "tiles/stage.hpp"

namespace lathe::detail::tiles {

class Group;

/// A window in the kernel.
struct Window {
    int access; ///< In the `TileProgram`.
    TileShape shape;
    Scalar type;
    WindowLayout layout; ///< As far as it holds for this corner.
    Value* pointer;
    std::array<Int, 2> extents;
    std::array<Int, 2> strides;
    std::array<Int, 2> corner;
    Values picks;

    [[nodiscard]] Window moved(int axis, Int steps) const {
        Window later = *this;
        later.corner[axis] = corner[axis] + steps * shape.along(axis);
        return later;
    }
};

struct Product {
    int sums;
    Scalar type; ///< Of the operands' tiles.
    int depth;
    bool allows_tf32;
    int left_tile = -1; ///< If the left operand is in registers.
    Stage left = {};
    Stage right = {};
    bool may_linger = false; ///< It need not have ended until `Machine::finish_products`.
};

/// Copies of whole stages, which one work-item starts.
class BulkCopies {
public:
    virtual ~BulkCopies() = default;

    static constexpr int signal_bytes = 8;

    /// Once, at the start of the kernel. A barrier follows.
    virtual void prepare_signals(Value* first, int count) = 0;
    /// The signal's phase ends when all have arrived.
    virtual void load(llvm::ArrayRef<std::pair<Window, Stage>> copies, Value* signal, Value* is_wanted) = 0;
    virtual void wait(Value* signal, Int phase) = 0;

    /// The shared memory that `store` needs, or 0 if it cannot.
    [[nodiscard]] virtual int bytes_to_store(TileShape shape, Scalar type) const = 0;
    virtual void store(const Window& window, int tile, Value* scratch) = 0;
};

class Machine {
public:
    explicit Machine(Group& group) : group_{group} {}
    virtual ~Machine() = default;

    /// The shared memory of one group.
    [[nodiscard]] virtual int most_shared_bytes() const = 0;
    /// It must be aligned as a `Stage` is wherever instructions need that.
    virtual Value* allocate_shared(int bytes);
    /// What a launch must add to the shared block.
    [[nodiscard]] virtual int shared_block_bytes() const { return 0; }

    /// For a tile that is an operand on the sides that are marked.
    [[nodiscard]] virtual Stage stage_for(TileShape shape, Scalar type, int inner_axis,
                                          std::array<bool, 2> sides) const;
    /// The inner axis that an operand must have, on the left (0) or the right (1).
    [[nodiscard]] virtual std::optional<int> inner_axis_of(int /*side*/, const Product& /*product*/) const {
        return {};
    }
    [[nodiscard]] virtual bool takes_left_from_registers(const Product& /*product*/) const { return false; }
    [[nodiscard]] virtual bool can_linger(const Product& /*product*/) const { return false; }
    virtual void multiply(const Product& product);
    /// Waits for all but the latest `pending` products into `sums`.
    virtual void finish_products(int /*sums*/, int /*pending*/) {}

    /// The group starts to fill a stage, with zeros past the window's edges.
    virtual void fill(const Stage& stage, const Window& window);
    /// Whether a work-item can go on while it copies that many bytes.
    [[nodiscard]] virtual bool copies_ahead(int /*bytes*/) const { return false; }
    /// Copies `present` of `bytes`, and fills the rest with zeros.
    virtual void copy_ahead(Value* /*to*/, Value* /*from*/, int /*bytes*/, Int /*present*/) {}
    virtual void commit_copies() {}
    virtual void wait_for_copies(int /*batches_left*/) {}
    /// After a work-item's writes to a stage, and before the barrier that hands it over.
    virtual void publish() {}
    virtual BulkCopies* bulk_copies() { return nullptr; }

protected:
    Group& group_;
};

/// Of integers or of floating-point numbers.
Value* multiply_add(Builder& builder, Value* x, Value* y, Value* sum);

} // namespace lathe::detail::tiles
