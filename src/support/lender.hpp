// Objects that are slow to make, lent to one thread at a time.
#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

namespace lathe::detail {

template <class T>
class Lender {
public:
    /// A loan that an exception ends may have been left halfway through a change, and is discarded.
    struct GiveBack {
        Lender* owner;
        int exceptions = std::uncaught_exceptions();

        void operator()(T* object) const {
            std::unique_ptr<T> returned{object};
            if (std::uncaught_exceptions() > exceptions) return;
            const std::lock_guard guard(owner->mutex_);
            owner->idle_.push_back(std::move(returned));
        }
    };
    using Loan = std::unique_ptr<T, GiveBack>;

    /// An idle object, or else the one that `make` gives.
    template <std::invocable Make>
    Loan borrow(Make make) {
        std::unique_ptr<T> object = take_idle();
        if (!object) object = make();
        return {object.release(), GiveBack{this}};
    }

private:
    std::unique_ptr<T> take_idle() {
        const std::lock_guard guard(mutex_);
        if (idle_.empty()) return nullptr;
        std::unique_ptr<T> object = std::move(idle_.back());
        idle_.pop_back();
        return object;
    }

    std::mutex mutex_;
    std::vector<std::unique_ptr<T>> idle_;
};

} // namespace lathe::detail
