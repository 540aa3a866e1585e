// The order that fences and atomics make between work-items.
//
// A release fence, a later atomic write, an atomic read of that location and a later acquire fence order what
// came before the first with what comes after the last, if all four have a scope that holds both work-items.
//
// What a work-item knows to have happened is a set of facts, each of the form "what this work-item, subgroup
// or group did before this time". Vector clocks would copy such a set at each atomic, which is quadratic when
// every group passes one counter. So a set is a node of a graph that only grows: a fact, and two older sets.
// A union is one new node, and a question is a search back through the graph.
#pragma once

#include "sanitizer/shadow.hpp"

#include <queue>
#include <span>
#include <unordered_map>

namespace lathe::detail {

class Fences {
public:
    /// `now` has risen just before each barrier and fence that is passed.
    Fences(const WatchedKernel& kernel, std::uint32_t group_size, const std::int64_t& now);

    void start_group();
    void pass_barrier();
    void pass_subgroup_barrier(std::uint32_t subgroup);
    void pass_fence(const WatchPoint& fence, std::uint32_t item);
    void pass_atomic(const WatchPoint& atomic, std::uint64_t address, Stamp own);

    /// Whether a work-item of the running group knows of the access `old`, which `group` made.
    bool order(Stamp old, std::size_t group, std::uint32_t item);

private:
    /// An index into `nodes_`. The first is the empty set.
    using Set = std::uint32_t;
    /// A work-item, subgroup or group, or if negative the stamp of one atomic.
    using Doer = std::int64_t;

    struct Node {
        Set first = 0;
        Set second = 0;
        Doer doer = 0; ///< Zero for a plain union.
        std::int64_t time = 0;
    };

    /// The sets of one work-item. The first two arrays have one for each scope.
    struct Knowledge {
        std::array<Set, 3> released = {}; ///< What its atomic writes pass on.
        std::array<Set, 3> observed = {}; ///< What its atomic reads have met, for an acquire to take.
        Set known = 0;
    };

    Set add(Set first, Set second, Doer doer);
    Set join(Set first, Set second);
    void share(std::span<Knowledge> items, Doer doer);
    Set& passed_through(const WatchPoint& atomic, std::uint64_t address, Scope scope, std::uint32_t item);

    const std::int64_t& now_;
    std::uint32_t subgroup_size_;
    std::vector<Scope> scopes_; ///< Those that the kernel names, from the narrowest.
    std::vector<Node> nodes_{1};
    std::size_t groups_started_ = 0;
    std::vector<Knowledge> items_;
    std::unordered_map<std::uint64_t, Set> across_groups_; ///< What an atomic read of each address meets.
    std::unordered_map<std::uint64_t, Set> within_group_;

    /// The latest search, which goes on from where it stopped while the questions are about the same set.
    struct Search {
        Set root = 0;
        std::priority_queue<Set> unvisited = {};
        std::unordered_map<Doer, std::int64_t> latest = {};
    } search_;
};

} // namespace lathe::detail
