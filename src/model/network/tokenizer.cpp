#include "model/network/tokenizer.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "base/random.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t segment_unit = std::int64_t{1} << 32;
constexpr Limits tokenizer_limits{.seconds = 600, .memory_mb = 4096};

std::vector<std::string> command_for(const fs::path& file, std::int64_t most_tokens, std::int64_t length) {
  std::vector<std::string> command = python_command(bundled_python(), "workers.tokenizer");
  const std::int64_t limit = length > 0 && (most_tokens == 0 || most_tokens > length) ? length : most_tokens;
  command.insert(command.end(), {file, std::to_string(limit)});
  return command;
}

}  // namespace

at::Tensor text_batch(std::span<const std::string> texts) {
  const std::int64_t longest = std::ssize(std::ranges::max(texts, {}, &std::string::size));
  at::Tensor batch = at::zeros({std::ssize(texts), longest + 1}, at::kChar);
  for (std::size_t row = 0; row < texts.size(); ++row)
    texts[row].copy(static_cast<char*>(batch.data_ptr()) + row * batch.size(1), texts[row].size());
  return batch;
}

std::vector<std::string> texts_of(const at::Tensor& batch) {
  const at::Tensor rows = batch.contiguous();
  std::vector<std::string> texts(rows.size(0));
  for (std::size_t row = 0; row < texts.size(); ++row)
    texts[row] = static_cast<const char*>(rows.const_data_ptr()) + row * rows.size(1);
  return texts;
}

at::Tensor concatenate(const at::Tensor& first, const at::Tensor& second) {
  const std::int64_t excess = is_text_batch(first) ? first.size(1) - second.size(1) : 0;
  return at::cat({at::constant_pad_nd(first, {0, std::max<std::int64_t>(-excess, 0)}),
                  at::constant_pad_nd(second, {0, std::max<std::int64_t>(excess, 0)})});
}

Tokenizer::Tokenizer(fs::path file, std::int64_t most_tokens, const Ports& ports)
    : file_(std::move(file)),
      fingerprint_(fmt::format("{:016x}", stable_hash(read_file(file_)))),
      ports_(ports.ports),
      length_(ports.input_shape.at(1)),
      worker_(std::make_unique<Worker>(command_for(file_, most_tokens, length_), tokenizer_limits,
                                       Names{"TOKENIZERS_PARALLELISM=false"})) {
  const Json& greeting = worker_->whole_greeting();
  most_tokens_ = greeting.at("most_tokens");
  pad_ = greeting.at("pad");
  pads_left_ = greeting.at("pads_left");
  for (const Json& word : greeting.at("words")) words_.insert(lower_case(word.get<std::string>()));
}

std::vector<Tokenizer::Encoding> Tokenizer::encode(std::span<const std::string> texts, bool with_ends) const {
  if (!worker_) {
    return map_to_vector(
        texts, [](const std::string& text) { return Encoding{{text.begin(), text.end()}, 0, text.size()}; });
  }
  const std::scoped_lock lock(mutex_);
  const Reply reply =
      worker_->ask({{{"texts", Json::array_t(texts.begin(), texts.end())}, {"ends", with_ends}}});
  if (const auto* death = std::get_if<Death>(&reply))
    throw InputError("{}: the tokenizer failed: {}: {}", file_.string(), death->summary,
                     last_line(death->output));
  std::vector<Encoding> encodings;
  for (const Json& each : std::get<Message>(reply).header.at("encodings")) {
    encodings.push_back({each.at("ids"), each.at("begin"), each.at("end"), each.at("ends")});
    for (std::size_t i = 0; const std::int64_t segment : each.value("segments", std::vector<std::int64_t>()))
      encodings.back().ids.at(i++) += segment * segment_unit;
  }
  return encodings;
}

at::Tensor Tokenizer::ids_of(const at::Tensor& batch) const {
  if (!worker_) return batch;
  std::vector<at::Tensor> rows;
  for (const Encoding& each : encode(texts_of(batch)))
    rows.push_back(integer_list(each.ids.empty() ? std::vector{pad_} : each.ids));
  return at::pad_sequence(rows, /*batch_first=*/true, -1);
}

Fed Tokenizer::feed(const at::Tensor& ids) const {
  if (!worker_) return {{ids}};
  const at::Tensor lengths = (ids >= 0).sum(1);
  const std::int64_t width = length_ > 0 ? length_ : lengths.max().item<std::int64_t>();
  const at::Tensor rows = at::constant_pad_nd(ids, {0, width - ids.size(1)}, -1);
  for (std::int64_t row = 0; pads_left_ && row < rows.size(0); ++row)
    rows[row] = rows[row].roll(width - lengths[row].item<std::int64_t>());
  const at::Tensor mask = (rows >= 0).to(at::kLong);
  const auto input_for = [&](const Port& port) -> at::Tensor {
    if (port.role == Role::values) return (rows % segment_unit).masked_fill(rows < 0, pad_);
    if (port.role == Role::segments) return rows.clamp_min(0).div(segment_unit, "floor");
    if (port.role == Role::positions) return (mask.cumsum(1) - 1).clamp_min(0);
    return port.role == Role::length ? lengths : mask;
  };
  return {map_to_vector(ports_, input_for), mask.to(at::kFloat)};
}

Json Tokenizer::to_json() const {
  if (!worker_) return {{"tokenizer", nullptr}, {"pairs", takes_pairs_}};
  return {{"tokenizer", file_.string()}, {"most_tokens", most_tokens_}, {"fingerprint", fingerprint_}};
}

std::string Tokenizer::describe() const {
  if (!worker_) return takes_pairs_ ? "a list of pairs of texts" : "a list of texts";
  return fmt::format("up to {} by {}", counted(most_tokens_, "token"), file_.filename().string());
}

}  // namespace jostle::model
