// Builds the graph of what work-items know, and searches it.
#include "sanitizer/fences.hpp"

#include <algorithm>

namespace lathe::detail {
namespace {

// A group has 2,048 doers: itself, its subgroups and its work-items.
constexpr std::int64_t whole_group(std::size_t group) { return static_cast<std::int64_t>(group) * 2048 + 1; }
constexpr std::int64_t one_subgroup(std::size_t group, std::uint32_t subgroup) {
    return whole_group(group) + 1 + subgroup;
}
constexpr std::int64_t one_item(std::size_t group, std::uint32_t item) {
    return whole_group(group) + 1024 + item;
}

constexpr std::size_t index_of(Scope scope) { return static_cast<std::size_t>(scope); }

} // namespace

Fences::Fences(const WatchedKernel& kernel, std::uint32_t group_size, const std::int64_t& now)
    : now_{now}, subgroup_size_{kernel.subgroup_size}, items_(group_size) {
    for (const Scope scope : {Scope::subgroup, Scope::group, Scope::device})
        if (std::ranges::count(kernel.points, scope, &WatchPoint::scope) > 0) scopes_.push_back(scope);
}

void Fences::start_group() {
    ++groups_started_;
    std::ranges::fill(items_, Knowledge{});
    within_group_.clear();
}

Fences::Set Fences::add(Set first, Set second, Doer doer) {
    nodes_.push_back({first, second, doer, now_});
    return static_cast<Set>(nodes_.size() - 1);
}

Fences::Set Fences::join(Set first, Set second) {
    const auto [older, newer] = std::minmax(first, second);
    const bool holds_older =
        older == 0 || older == newer || nodes_[newer].first == older || nodes_[newer].second == older;
    return holds_older ? newer : add(first, second, 0);
}

/// After a barrier its work-items know the same. They also share their halves of the pattern, so that all may
/// fence and then one raise the flag.
void Fences::share(std::span<Knowledge> items, Doer doer) {
    const auto join_all = [&](auto set_of) {
        Set all = 0;
        Set previous = 0;
        for (const Knowledge& item : items) {
            if (set_of(item) != previous) all = join(all, set_of(item));
            previous = set_of(item);
        }
        return all;
    };
    Knowledge shared;
    for (const Scope scope : scopes_) {
        const std::size_t i = index_of(scope);
        shared.released[i] = join_all([i](const Knowledge& item) { return item.released[i]; });
        shared.observed[i] = join_all([i](const Knowledge& item) { return item.observed[i]; });
    }
    shared.known = add(join_all([](const Knowledge& item) { return item.known; }), 0, doer);
    std::ranges::fill(items, shared);
}

void Fences::pass_barrier() { share(items_, whole_group(groups_started_ - 1)); }

void Fences::pass_subgroup_barrier(std::uint32_t subgroup) {
    const std::span rest = std::span(items_).subspan(std::size_t{subgroup} * subgroup_size_);
    share(rest.first(std::min<std::size_t>(subgroup_size_, rest.size())),
          one_subgroup(groups_started_ - 1, subgroup));
}

void Fences::pass_fence(const WatchPoint& fence, std::uint32_t item) {
    Knowledge& own = items_[item];
    for (const Scope scope : scopes_)
        if (fence.acquires && scope <= fence.scope)
            own.known = join(own.known, own.observed[index_of(scope)]);
    if (!fence.releases) return;
    const Set so_far = add(own.known, 0, one_item(groups_started_ - 1, item));
    for (const Scope scope : scopes_)
        if (scope <= fence.scope) own.released[index_of(scope)] = join(own.released[index_of(scope)], so_far);
}

Fences::Set& Fences::passed_through(const WatchPoint& atomic, std::uint64_t address, Scope scope,
                                    std::uint32_t item) {
    if (scope == Scope::device && !atomic.shared) return across_groups_[address];
    const std::uint64_t among = scope == Scope::subgroup ? 3 + item / subgroup_size_ : index_of(scope);
    return within_group_[address * 512 + among];
}

void Fences::pass_atomic(const WatchPoint& atomic, std::uint64_t address, Stamp own) {
    Knowledge& item = items_[item_of(own)];
    for (const Scope scope : scopes_) {
        if (scope > atomic.scope) break;
        const std::size_t i = index_of(scope);
        Set& passed = passed_through(atomic, address, scope, item_of(own));
        // An update keeps what earlier writes passed on, and a store does not.
        if (atomic.overwrites)
            passed = 0;
        else
            item.observed[i] = join(item.observed[i], passed);
        // Whoever reads the write also comes after the write itself, though that follows its fence.
        if (atomic.writes() && item.released[i] != 0) passed = add(passed, item.released[i], -own);
    }
}

bool Fences::order(Stamp old, std::size_t group, std::uint32_t item) {
    if (const Set root = items_[item].known; root != search_.root) {
        search_ = {root};
        search_.unvisited.push(root);
    }
    const std::array<Doer, 4> doers{whole_group(group), one_subgroup(group, item_of(old) / subgroup_size_),
                                    one_item(group, item_of(old)), -old};
    const auto covers = [&](Doer doer) {
        const auto found = search_.latest.find(doer);
        return found != search_.latest.end() && (doer < 0 || time_of(old) < found->second);
    };
    if (std::ranges::any_of(doers, covers)) return true;
    // From the newest node, so the first fact of each doer is its latest, and none older than `old` matters.
    auto& unvisited = search_.unvisited;
    while (!unvisited.empty() && nodes_[unvisited.top()].time >= time_of(old)) {
        const Set set = unvisited.top();
        while (!unvisited.empty() && unvisited.top() == set) unvisited.pop();
        const Node& node = nodes_[set];
        for (const Set older : {node.first, node.second})
            if (older != 0) unvisited.push(older);
        search_.latest.emplace(node.doer, node.time);
        if (std::ranges::count(doers, node.doer) > 0 && covers(node.doer)) return true;
    }
    return false;
}

} // namespace lathe::detail
