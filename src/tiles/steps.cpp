// Fills and turns the ring.
#include "tiles/steps.hpp"

#include "tiles/windows.hpp"

namespace lathe::detail::tiles {

int Steps::bytes() const {
    int total = 0;
    for (const Stream& stream : streams) total += stream.stage ? stream.stage->bytes() : 0;
    return total;
}

int Steps::wanted_depth() const {
    constexpr int widest_copy = 16;
    const auto can_wait = [](const Stream& stream) {
        return !stream.stage || stream.window.layout.is_undisturbed;
    };
    if (!machine_.copies_ahead(widest_copy) || !llvm::all_of(streams, can_wait)) return 1;
    return is_bulk() && lingering_sums < 0 && bytes() > 16384 ? 2 : 4;
}

bool Steps::is_bulk() const {
    return machine_.bulk_copies() && !may_leave && bytes() > 0 &&
           llvm::all_of(streams, [](const Stream& stream) {
        const WindowLayout& layout = stream.window.layout;
        return !stream.stage || (layout.is_mapped && layout.inner_axis() == stream.stage->inner_axis);
    });
}

void Steps::place(int depth, Value* ring, Value* signals) {
    depth_ = depth;
    ring_ = ring;
    signals_ = signals;
    turn_ = b_.variable(b_.getInt32Ty());
    b_.CreateStore(b_.number(0), turn_);
    if (is_bulk()) machine_.bulk_copies()->prepare_signals(signals, depth);
}

Stage Steps::stage_in(const Stream& stream, Int turn) {
    int offset = 0;
    for (const Stream* earlier = streams.data(); earlier != &stream; ++earlier)
        if (const auto& stage = earlier->stage) offset += stage->bytes();
    Value* start = b_.CreateInBoundsPtrAdd(ring_, (turn % depth_ * bytes()).wide());
    return stream.stage.value_or(Stage{}).at(b_.CreateInBoundsPtrAdd(start, b_.getInt64(offset)));
}

Value* Steps::signal_of(Int turn) {
    return b_.CreateInBoundsPtrAdd(signals_, (turn % depth_ * BulkCopies::signal_bytes).wide());
}

void Steps::fetch(Int step, Int turn) {
    Value* is_wanted = b_.CreateICmpSLT(step, count_);
    llvm::SmallVector<std::pair<Window, Stage>> copies;
    for (const Stream& stream : streams)
        if (stream.stage) copies.emplace_back(stream.window.moved(stream.axis, step), stage_in(stream, turn));
    if (is_bulk()) return machine_.bulk_copies()->load(copies, signal_of(turn), is_wanted);
    b_.when(depth_ == 1 ? b_.getTrue() : is_wanted, [&] {
        for (const auto& [window, stage] : copies) machine_.fill(stage, window);
    });
    machine_.commit_copies();
}

void Steps::begin(Int count) {
    count_ = count;
    if (ahead() == 0) return;
    group_.barrier();
    b_.loop(ahead(), [&](Int step) { fetch(step.wide(), turn() + step); });
}

void Steps::begin_step(Int step) {
    const Int now = turn();
    if (is_bulk()) {
        machine_.bulk_copies()->wait(signal_of(now), now / depth_);
    } else if (bytes() > 0) {
        if (depth_ == 1) {
            group_.barrier();
            fetch(step, now);
        }
        machine_.wait_for_copies(std::max(depth_ - 2, 0));
        machine_.publish();
        group_.barrier();
        if (depth_ > 1) fetch(step + ahead(), now + ahead());
    }
    for (const Stream& stream : streams) {
        const Window window = stream.window.moved(stream.axis, step);
        if (!stream.stage) {
            load_directly(group_, window, stream.tile);
            continue;
        }
        Stage& stage = group_.stages[stream.tile] = stage_in(stream, now);
        stage.ends = Reach{b_, window}.ends();
    }
}

void Steps::end_step(Int step) {
    const Int now = turn();
    if (lingers()) machine_.finish_products(lingering_sums, 1);
    if (is_bulk()) {
        group_.barrier();
        fetch(step + ahead(), now + ahead());
    }
    b_.CreateStore((now + 1) % (std::int64_t{2} * depth_), turn_);
}

void Steps::end() {
    if (lingers()) machine_.finish_products(lingering_sums, 0);
}

} // namespace lathe::detail::tiles
