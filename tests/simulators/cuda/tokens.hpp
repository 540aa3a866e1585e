// PTX text as a sequence of tokens.
#pragma once

#include <cctype>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lathe::simulator {

/// A token is a word, with its dots and colons, a string, or one character.
class Tokens {
public:
    explicit Tokens(std::string_view text) : rest_{text} { next(); }

    [[nodiscard]] std::string_view peek() const { return token_; }
    [[nodiscard]] int line() const { return line_; }
    [[nodiscard]] bool at_number() const {
        return token_ == "-" || (!token_.empty() && std::isdigit(token_[0]));
    }
    [[noreturn]] void fail(const std::string& problem) const {
        throw std::runtime_error("PTX line " + std::to_string(line_) + ": " + problem);
    }

    std::string_view next() {
        for (; !rest_.empty(); rest_.remove_prefix(1)) {
            if (rest_.starts_with("//"))
                rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size() - 1));
            else if (!std::isspace(rest_[0]))
                break;
            line_ += rest_[0] == '\n';
        }
        std::size_t length = word_length();
        if (length == 0 && !rest_.empty()) {
            // A string is a file's name or a pragma, and is the last on its line.
            length = rest_[0] == '"' ? rest_.rfind('"', rest_.find('\n')) + 1 : 1;
        }
        const std::string_view taken = token_;
        token_ = rest_.substr(0, length);
        rest_.remove_prefix(length);
        return taken;
    }

    bool accept(std::string_view token) { return token_ == token && !next().empty(); }

    void expect(std::string_view token) {
        if (!accept(token)) fail("expected " + std::string(token) + " before " + std::string(token_));
    }

    /// An integer, or the bits of a number written as 0f or 0d.
    std::uint64_t number() {
        if (accept("-")) return -number();
        if (!at_number()) fail("expected a number before " + std::string(token_));
        const std::string text(next());
        const bool is_bits =
            text.size() > 2 && (std::tolower(text[1]) == 'f' || std::tolower(text[1]) == 'd');
        return is_bits ? std::stoull(text.substr(2), nullptr, 16) : std::stoull(text, nullptr, 0);
    }

private:
    /// Two colons are part of a word, as in `.shared::cta`. One ends a label.
    [[nodiscard]] std::size_t word_length() const {
        std::size_t length = 0;
        while (length < rest_.size()) {
            const char letter = rest_[length];
            if (std::isalnum(letter) || std::string_view("_$%.").find(letter) != std::string_view::npos)
                ++length;
            else if (rest_.substr(length).starts_with("::"))
                length += 2;
            else
                break;
        }
        return length;
    }

    std::string_view rest_;
    std::string_view token_;
    int line_ = 1;
};

} // namespace lathe::simulator
