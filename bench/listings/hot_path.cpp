// Finds the instructions that a kernel spends its time in. The header states the method.
#include "listings/hot_path.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <stdexcept>

namespace lathe::bench {
namespace {

using Place = std::size_t;

/// A loop, or the whole kernel, which has no latches.
struct Region {
    Place start = 0;
    std::set<Place> latches;
    std::set<Place> body;
};

/// The listing without its back edges, which has no cycles, and the loops that those edges close.
class Flow {
public:
    std::vector<std::vector<Place>> forward;
    std::vector<Region> loops;
    Region whole;

    explicit Flow(const Listing& listing)
        : forward(listing.size()), listing_{listing}, before_(listing.size()) {
        visit(0);
        for (auto& [header, latches] : latches_) {
            Region loop{header, latches, {header}};
            for (const Place latch : latches) gather(loop, latch);
            loops.push_back(std::move(loop));
        }
        drop_retry_loops();
    }

private:
    void visit(Place place) {
        whole.body.insert(place);
        open_.insert(place);
        for (const Place next : listing_[place].successors) {
            before_[next].push_back(place);
            if (open_.contains(next)) {
                latches_[next].insert(place);
                continue;
            }
            forward[place].push_back(next);
            if (!whole.body.contains(next)) visit(next);
        }
        open_.erase(place);
    }

    /// A loop's body is whatever reaches a latch without passing the header.
    void gather(Region& loop, Place place) {
        if (!loop.body.insert(place).second) return;
        for (const Place earlier : before_[place]) gather(loop, earlier);
    }

    /// The smallest loop around a compare-and-swap is one atomic operation, and counts as straight code.
    void drop_retry_loops() {
        std::ranges::sort(loops, {}, [](const Region& loop) { return loop.body.size(); });
        std::set<Place> retrying;
        for (const Place place : whole.body) {
            if (!listing_[place].retries) continue;
            const auto loop =
                std::ranges::find_if(loops, [&](const Region& r) { return r.body.contains(place); });
            if (loop != loops.end()) retrying.insert(loop->start);
        }
        std::erase_if(loops, [&](const Region& loop) { return retrying.contains(loop.start); });
    }

    const Listing& listing_;
    std::vector<std::vector<Place>> before_;
    std::set<Place> open_;
    std::map<Place, std::set<Place>> latches_;
};

/// Chooses the path through one region, from its end backwards.
class Chooser {
public:
    Chooser(const Listing& listing, const Flow& flow, const Region& region, Unit unit)
        : listing_{listing}, flow_{flow}, region_{region}, unit_{unit} {
        for (const Region& loop : flow.loops)
            if (&loop != &region && region.body.contains(loop.start) &&
                (region.latches.empty() || loop.body.size() < region.body.size()))
                inner_.insert(loop.body.begin(), loop.body.end());
    }

    HotPath path() {
        const std::optional<Rest> all = rest_from(region_.start);
        if (!all) return {};
        HotPath made{.length = all->length, .work = all->work, .is_loop = !region_.latches.empty()};
        for (std::optional<Place> place = region_.start; place; place = after(*place)) {
            made.instructions.push_back(&listing_[*place]);
            made.crosses_loop |= inner_.contains(*place);
        }
        return made;
    }

private:
    /// The best way from some instruction to the region's end.
    struct Rest {
        std::optional<Place> next;
        int reports = 0;
        int work = 0;
        int slow_paths = 0;
        int length = 0;
    };

    [[nodiscard]] std::optional<Place> after(Place place) const {
        const std::optional<Rest>& rest = known_.at(place);
        return rest ? rest->next : std::nullopt;
    }

    /// Whether `side` accesses memory before it meets `other`.
    [[nodiscard]] bool accesses_apart(const Rest& side, const Rest& other) const {
        std::set<Place> shared;
        for (std::optional<Place> place = other.next; place; place = after(*place)) shared.insert(*place);
        for (std::optional<Place> place = side.next; place && !shared.contains(*place); place = after(*place))
            if (listing_[*place].accesses_memory) return true;
        return false;
    }

    [[nodiscard]] bool is_better(const Rest& a, const Rest& b) const {
        if (a.reports != b.reports) return a.reports < b.reports;
        if (a.work != b.work) return a.work > b.work;
        if (const bool accesses = accesses_apart(a, b); accesses != accesses_apart(b, a)) return accesses;
        return std::pair{a.slow_paths, a.length} < std::pair{b.slow_paths, b.length};
    }

    std::optional<Rest> rest_from(Place place) {
        if (const auto found = known_.find(place); found != known_.end()) return found->second;
        const Instruction& instruction = listing_[place];
        std::optional<Rest> best;
        if (region_.latches.empty() ? instruction.may_end : region_.latches.contains(place)) best.emplace();
        for (const Place next : flow_.forward[place]) {
            std::optional<Rest> rest = region_.body.contains(next) ? rest_from(next) : std::nullopt;
            if (!rest) continue;
            rest->next = next;
            if (!best || is_better(*rest, *best)) best = rest;
        }
        if (best) {
            const auto work = instruction.work.find(unit_);
            if (work != instruction.work.end() && !inner_.contains(place)) best->work += work->second;
            best->reports += instruction.reports;
            best->slow_paths += instruction.is_slow_path;
            best->length += instruction.cost;
        }
        known_[place] = best;
        return best;
    }

    const Listing& listing_;
    const Flow& flow_;
    const Region& region_;
    Unit unit_;
    std::set<Place> inner_;
    std::map<Place, std::optional<Rest>> known_;
};

} // namespace

std::string HotPath::text() const {
    std::string all = fmt::format("{}: {} instructions for {} units of work\n",
                                  is_loop ? "One trip of a loop" : "From start to end", length, work);
    for (const Instruction* instruction : instructions) all += instruction->text + '\n';
    return all;
}

void open_gate(Listing& listing) {
    Place fork = 0;
    while (listing.at(fork).successors.size() == 1) fork = listing[fork].successors[0];
    std::vector<Place>& sides = listing[fork].successors;
    if (sides.size() != 2) throw std::runtime_error("the kernel has no gate");
    const auto leads_to = [&](Place from, Place to) {
        std::set<Place> seen{from};
        for (std::vector pending{from}; !pending.empty() && !seen.contains(to);) {
            const Place place = pending.back();
            pending.pop_back();
            for (const Place next : listing[place].successors)
                if (seen.insert(next).second) pending.push_back(next);
        }
        return seen.contains(to);
    };
    sides = {leads_to(sides[0], sides[1]) ? sides[1] : sides[0]};
}

HotPath hot_path(const Listing& listing, Work work) {
    if (listing.empty()) throw std::runtime_error("the listing is empty");
    const Flow flow(listing);
    HotPath best;
    const auto offer = [&](const Region& region) {
        HotPath path = Chooser(listing, flow, region, work.unit).path();
        if (std::pair{path.work, -path.length} > std::pair{best.work, -best.length}) best = std::move(path);
    };
    for (const Region& loop : flow.loops) offer(loop);
    if (!work.in_loop || best.work == 0) offer(flow.whole);
    if (best.work == 0) throw std::runtime_error("no path holds the kernel's unit of work");
    return best;
}

InFlight loads_in_flight(const HotPath& path) {
    std::deque<const Instruction*> waiting;
    InFlight most;
    for (const Instruction* instruction : path.instructions) {
        const auto is_needed = [&](const Instruction* load) {
            return std::ranges::any_of(instruction->registers, [&](int number) {
                return number >= load->first_result && 4 * (number - load->first_result) < load->loaded_bytes;
            });
        };
        waiting.erase(waiting.begin(), std::find_if(waiting.rbegin(), waiting.rend(), is_needed).base());
        if (instruction->loaded_bytes == 0) continue;
        waiting.push_back(instruction);
        int bytes = 0;
        for (const Instruction* load : waiting) bytes += load->loaded_bytes;
        most = {std::max(most.loads, static_cast<int>(waiting.size())), std::max(most.bytes, bytes)};
    }
    return most;
}

} // namespace lathe::bench
