// Linear forms: a constant, plus multiples of atoms.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <cstdint>
#include <optional>

namespace lathe::detail::proofs {

/// The number of a quantity that is not linear in others.
using AtomId = std::uint32_t;

/// A mathematical integer, which never wraps.
struct Form {
    struct Term {
        AtomId atom;
        std::int64_t factor;

        auto operator<=>(const Term&) const = default;
    };

    std::int64_t constant = 0;
    llvm::SmallVector<Term, 3> terms; ///< In the order of their atoms. No factor is zero.

    Form(std::int64_t number = 0, llvm::ArrayRef<Term> sum = {}) : constant{number}, terms(sum) {}

    static Form of(AtomId atom) { return {0, {{atom, 1}}}; }

    [[nodiscard]] std::int64_t factor_of(AtomId atom) const;
    [[nodiscard]] Form without(AtomId atom) const;
    [[nodiscard]] bool is_atom() const { return constant == 0 && terms.size() == 1 && terms[0].factor == 1; }

    bool operator==(const Form&) const = default;
    bool operator<(const Form& other) const {
        return constant != other.constant ? constant < other.constant : terms < other.terms;
    }
};

/// `a + factor * b + constant`. Nothing if a number would overflow, or if it would have very many terms.
std::optional<Form> combine(const Form& a, std::int64_t factor, const Form& b, std::int64_t constant = 0);

} // namespace lathe::detail::proofs
