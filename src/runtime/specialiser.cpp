// Watches a variant's arguments, and keeps its specialised forms.
#include "runtime/specialiser.hpp"

#include "support/settings.hpp"

#include <algorithm>

namespace lathe::detail {

Specialising specialising_setting() {
    return static_cast<Specialising>(choice_setting("LATHE_SPECIALISE", {"0", "1", "now"}, 1));
}

Specialiser::Form* Specialiser::best_form(std::span<const FixedArgument> arguments, bool must_be_ready) {
    Form* best = nullptr;
    for (const std::unique_ptr<Form>& form : std::span(forms_).first(count_))
        if ((form->is_ready || !must_be_ready) && (!best || form->fixed.size() > best->fixed.size()) &&
            std::ranges::includes(arguments, form->fixed))
            best = form.get();
    return best;
}

std::vector<FixedArgument> Specialiser::watch(std::span<const FixedArgument> arguments) {
    if (launches_++ == 0) unchanged_.assign(arguments.begin(), arguments.end());
    std::erase_if(unchanged_, [&](const FixedArgument& earlier) {
        return !std::ranges::binary_search(arguments, earlier);
    });
    if (launches_ < launches_until_hot) return {};
    launches_ = 0;
    const Form* known = best_form(unchanged_, false);
    if (known && known->fixed.size() == unchanged_.size()) return {};
    return unchanged_;
}

void Specialiser::start(const Source& source, std::vector<FixedArgument> fixed) {
    if (fixed.empty() || count_ == most_forms || source.allowance.fetch_sub(1) <= 0) return;
    Form& form = *(forms_[count_] = std::make_unique<Form>());
    form.fixed = std::move(fixed);
    ++count_;
    const auto compile = [&form, source] {
        try {
            Variant variant = source.variant;
            variant.fixed = form.fixed;
            form.loaded = source.device.load(source.code, variant);
            form.is_ready = true;
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the general code serves as well
        }
    };
    if (source.when == Specialising::at_once)
        compile();
    else
        form.job.emplace(compile);
}

Loaded* Specialiser::find(const Source& source, std::span<const FixedArgument> arguments,
                          bool known_to_repeat) {
    for (const std::unique_ptr<Form>& form : std::span(forms_).first(count_))
        if (form->is_ready && std::ranges::equal(form->fixed, arguments)) return form->loaded.get();
    const Form* asked_for = best_form(arguments, false);
    const bool could_fix_more = !asked_for || asked_for->fixed.size() < arguments.size();
    if (could_fix_more && count_ < most_forms && source.allowance > 0) {
        const std::lock_guard guard(mutex_);
        if (known_to_repeat || source.when == Specialising::at_once)
            start(source, {arguments.begin(), arguments.end()});
        else
            start(source, watch(arguments));
    }
    const Form* ready = best_form(arguments, true);
    return ready ? ready->loaded.get() : nullptr;
}

void Specialiser::abandon_all() {
    for (const std::unique_ptr<Form>& form : std::span(forms_).first(count_)) {
        form->job.reset();
        abandon(std::move(form->loaded));
    }
}

} // namespace lathe::detail
