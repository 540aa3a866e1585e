// gpt2 FOLDER PROMPT [TOKENS]: continues a text with GPT-2 small, taking the likeliest token each time.
// The folder holds model.safetensors and vocab.json, from huggingface.co/openai-community/gpt2.
#include <lathe/lathe.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <regex>

using namespace lathe;

namespace {

constexpr int layers = 12;
constexpr int heads = 12;
constexpr int channels = 64;
constexpr int width = heads * channels;
constexpr int context = 1024;
constexpr int vocabulary = 50257;

std::ifstream open_file(const std::filesystem::path& path) {
    std::ifstream file{path, std::ios::binary};
    if (!file) throw std::runtime_error("cannot open " + path.string());
    return file;
}

/// A safetensors file: the length of a JSON header, the header, and then the tensors that it describes.
class Weights {
public:
    Weights(const Device& device, const std::filesystem::path& path)
        : device_{device}, file_{open_file(path)} {
        std::uint64_t length = 0;
        file_.read(reinterpret_cast<char*>(&length), sizeof length);
        if (!file_ || length > std::filesystem::file_size(path))
            throw std::runtime_error(path.string() + " is not a safetensors file");
        std::string text(length, ' ');
        file_.read(text.data(), std::ssize(text));
        header_ = nlohmann::json::parse(text);
        start_ = file_.tellg();
    }

    Buffer<float> numbers(const std::string& name, Index count) {
        const nlohmann::json& entry = header_.at(name);
        const auto [first, last] = entry.at("data_offsets").get<std::array<Index, 2>>();
        if (entry.at("dtype") != "F32" || last - first != count * Index{sizeof(float)})
            throw std::runtime_error(name + " is not as in GPT-2 small: " + entry.dump());
        std::vector<float> values(count);
        if (!file_.seekg(start_ + first).read(reinterpret_cast<char*>(values.data()), last - first))
            throw std::runtime_error("the file ends before " + name + " does");
        return Buffer{device_, values};
    }

    BufferView<const float, 2> matrix(const std::string& name, Index rows, Index columns) {
        return numbers(name + ".weight", rows * columns).reshape(rows, columns);
    }

private:
    Device device_;
    std::ifstream file_;
    nlohmann::json header_;
    Index start_ = 0;
};

/// Byte-pair encoding. A token's number is also the rank of the merge that makes it.
class Tokens {
public:
    explicit Tokens(const std::filesystem::path& path) {
        // The file writes each byte that is not a printable character as one from U+0100 on.
        std::map<unsigned, char> byte_of;
        for (unsigned byte = 0, hidden = 0x100; byte < 256; ++byte)
            byte_of[byte <= ' ' || (byte >= 127 && byte <= 160) || byte == 173 ? hidden++ : byte] =
                static_cast<char>(byte);
        for (const auto& [spelling, number] :
             nlohmann::json::parse(open_file(path)).get<std::map<std::string, int>>()) {
            std::string& text = texts_.at(number);
            for (const char32_t letter : std::filesystem::path{spelling}.u32string())
                text += byte_of.at(letter);
            numbers_[text] = number;
        }
    }

    /// It takes every character beyond ASCII for a letter.
    [[nodiscard]] std::vector<int> encode(const std::string& text) const {
        const std::regex word{
            R"('s|'t|'re|'ve|'m|'ll|'d| ?[^\x00-@\[-`{-\x7f]+| ?\d+| ?[!-/:-@\[-`{-~]+|\s+(?!\S)|[\s\S])"};
        std::vector<int> tokens;
        for (std::sregex_iterator found{text.begin(), text.end(), word}, end; found != end; ++found) {
            std::vector<std::string> parts;
            for (const char byte : found->str()) parts.emplace_back(1, byte);
            while (merge_best_pair(parts)) {
            }
            for (const std::string& part : parts) tokens.push_back(numbers_.at(part));
        }
        return tokens;
    }

    [[nodiscard]] const std::string& text_of(Index token) const { return texts_.at(token); }

private:
    bool merge_best_pair(std::vector<std::string>& parts) const {
        std::pair<int, Index> best{vocabulary, 0};
        for (Index n = 1; n < std::ssize(parts); ++n)
            if (const auto found = numbers_.find(parts[n - 1] + parts[n]); found != numbers_.end())
                best = std::min(best, {found->second, n});
        if (best.second == 0) return false;
        parts[best.second - 1] += parts[best.second];
        parts.erase(parts.begin() + best.second);
        return true;
    }

    std::vector<std::string> texts_{vocabulary};
    std::map<std::string, int> numbers_;
};

using Rows = BufferView<float, 2>;

struct Norm {
    Norm(Weights& weights, const std::string& name)
        : gain{weights.numbers(name + ".weight", width)}, bias{weights.numbers(name + ".bias", width)} {}

    Buffer<float, 2> operator()(const Rows& x) const {
        const auto centred = x - sum(x, Axis{1}).with_axis(1) / width;
        return centred * rsqrt(sum(centred * centred, Axis{1}).with_axis(1) / width + 1e-5f) * gain + bias;
    }

    Buffer<float> gain;
    Buffer<float> bias;
};

struct Linear {
    Linear(Weights& weights, const std::string& name, Index inputs, Index outputs)
        : weight{weights.matrix(name, inputs, outputs)}, bias{weights.numbers(name + ".bias", outputs)} {}

    /// `y = finish(x weight + bias, y)`, in one kernel.
    void operator()(const Rows& x, Rows y, auto finish) const {
        matmul(x, weight, y, [&](auto total, auto row, auto column, auto add, auto old) {
            return finish(total + add[column], old(row, column));
        }, bias, y);
    }

    BufferView<const float, 2> weight;
    Buffer<float> bias;
};

constexpr auto replace = [](auto value, auto) { return value; };
constexpr auto gelu = [](auto x, auto) {
    return 0.5f * x * (1 + tanh(0.7978846f * (x + 0.044715f * x * x * x)));
};

class Layer {
public:
    Layer(const Device& device, Weights& weights, const std::string& name)
        : before_attention_{weights, name + ".ln_1"}, before_mixing_{weights, name + ".ln_2"},
          split_{weights, name + ".attn.c_attn", width, 3L * width},
          join_{weights, name + ".attn.c_proj", width, width},
          widen_{weights, name + ".mlp.c_fc", width, 4L * width},
          narrow_{weights, name + ".mlp.c_proj", 4L * width, width},
          seen_{device, {context, 3, heads, channels}} {}

    /// `x` has a row for each position from `first` on.
    void apply(Rows x, Index first) {
        const Index count = x.extent(0);
        const Index end = first + count;
        split_(before_attention_(x), seen_.reshape(context, 3 * width).slice(0, first, end), replace);
        const auto by_head = [](BufferView<float, 3> part) { return part.permuted(1, 0, 2).with_axis(0); };
        Buffer<float, 3> attended{x.device(), {count, heads, channels}};
        attention(by_head(seen_.pick(1, 0).slice(0, first, end)), by_head(seen_.pick(1, 1).slice(0, 0, end)),
                  by_head(seen_.pick(1, 2).slice(0, 0, end)), by_head(attended), {.causal = true});
        join_(attended.reshape(count, width), x, std::plus{});
        Buffer<float, 2> hidden{x.device(), {count, 4 * width}};
        widen_(before_mixing_(x), hidden, gelu);
        narrow_(hidden, x, std::plus{});
    }

private:
    Norm before_attention_;
    Norm before_mixing_;
    Linear split_;
    Linear join_;
    Linear widen_;
    Linear narrow_;
    Buffer<float, 4> seen_; ///< The query, key and value at each position so far.
};

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3 && argc != 4) throw std::runtime_error("usage: gpt2 FOLDER PROMPT [TOKENS]");
    const std::filesystem::path folder = argv[1];
    const Tokens tokens{folder / "vocab.json"};
    std::vector<int> unread = tokens.encode(argv[2]);
    const Index wanted = argc == 4 ? std::stoi(argv[3]) : 40;
    if (unread.empty() || std::ssize(unread) + wanted > context)
        throw std::runtime_error("it takes a prompt, and at most 1024 tokens in all");

    const Device device = default_device();
    Weights weights{device, folder / "model.safetensors"};
    const BufferView<const float, 2> words = weights.matrix("wte", vocabulary, width);
    const BufferView<const float, 2> places = weights.matrix("wpe", context, width);
    const Norm last_norm{weights, "ln_f"};
    std::vector<Layer> model;
    model.reserve(layers);
    for (int n = 0; n < layers; ++n) model.emplace_back(device, weights, "h." + std::to_string(n));
    const Kernel embed{"embed(tokens, words, x)",
                       [](Span<const int> token, Span<const float, 2> word, Span<float, 2> x) {
        x(global_id(1), global_id(0)) = word(token[global_id(1)], global_id(0));
    }};

    std::cout << argv[2];
    Buffer<float, 2> scores{device, {1, vocabulary}};
    for (Index made = 0, first = 0; made < wanted; ++made) {
        const Index count = std::ssize(unread);
        Buffer<float, 2> x{device, {count, width}};
        device.launch(embed, Range{width, count}, Buffer{device, unread}, words, x);
        x += places.slice(0, first, first + count);
        for (Layer& layer : model) layer.apply(x, first);
        matmul(last_norm(x.slice(0, count - 1, count)), words.transposed(), scores);
        first += count;
        unread = {static_cast<int>(argmax(scores))};
        std::cout << tokens.text_of(unread[0]) << std::flush;
    }
    std::cout << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
