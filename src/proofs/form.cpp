// Adds linear forms.
#include "proofs/form.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/CheckedArithmetic.h>

namespace lathe::detail::proofs {

std::int64_t Form::factor_of(AtomId atom) const {
    const auto* term = std::ranges::find(terms, atom, &Term::atom);
    return term == terms.end() ? 0 : term->factor;
}

Form Form::without(AtomId atom) const {
    Form rest = *this;
    llvm::erase_if(rest.terms, [&](const Term& term) { return term.atom == atom; });
    return rest;
}

std::optional<Form> combine(const Form& a, std::int64_t factor, const Form& b, std::int64_t constant) {
    constexpr std::size_t most_terms = 12;
    std::optional<std::int64_t> total = llvm::checkedMulAdd(factor, b.constant, a.constant);
    if (total) total = llvm::checkedAdd(*total, constant);
    if (!total) return {};
    Form sum{*total, a.terms};
    for (const Form::Term& term : b.terms) {
        auto* own = std::ranges::lower_bound(sum.terms, term.atom, {}, &Form::Term::atom);
        if (own == sum.terms.end() || own->atom != term.atom) own = sum.terms.insert(own, {term.atom, 0});
        const std::optional<std::int64_t> joined = llvm::checkedMulAdd(factor, term.factor, own->factor);
        // The lowest integer has no negative, and the highest stands for an open end.
        if (!joined || *joined == INT64_MIN || *joined == INT64_MAX) return {};
        own->factor = *joined;
        if (own->factor == 0) sum.terms.erase(own);
    }
    if (sum.terms.size() > most_terms) return {};
    return sum;
}

} // namespace lathe::detail::proofs
