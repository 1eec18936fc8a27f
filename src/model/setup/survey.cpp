#include "model/setup/survey.hpp"

#include "base/cache.hpp"
#include "base/clock.hpp"
#include "base/random.hpp"
#include "model/setup/heads.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t cache_version = 1;
constexpr const char* cache_name = "activations";
constexpr std::uintmax_t max_cache_bytes = std::uintmax_t{4} << 30;
constexpr double seconds_between_signs = 10;
constexpr std::int64_t texts_per_piece = 64;
/// Bytes of text times bytes of weights. It is about half a CPU-minute.
constexpr double affordable_work = 0x1p45;

const std::map<std::string, at::Tensor Pass::*> cached_parts{
    {"logits", &Pass::logits}, {"features", &Pass::features}, {"neurons", &Pass::neurons}};

Names read_sentences(Dataset& data, std::span<const std::int64_t> indices) {
  return map_to_vector(indices, [&](std::int64_t index) { return data.read_sentence(index); });
}

}  // namespace

Piece read_piece(Context& context, Dataset& data, std::span<const std::int64_t> indices,
                 const Network& network) {
  if (network.tokenizer) {
    const Names texts = read_sentences(data, indices);
    return {text_batch(texts), {indices.begin(), indices.end()}, map_to_vector(texts, stable_hash)};
  }
  std::vector<at::Tensor> tensors;
  for (const std::int64_t index : indices) {
    if (const at::Tensor row = data.read_tensor(index); row.defined()) tensors.push_back(row);
  }
  if (!tensors.empty())
    return {
        at::cat(tensors), {indices.begin(), indices.end()}, map_to_vector(tensors, [](const at::Tensor& row) {
          return stable_hash(raw_bytes(row.contiguous()));
        })};
  const std::vector<Sample> samples = read_samples(
      data, indices, [&](Image image) { return network.preprocessing.fit(std::move(image)); },
      context.machine.pool);
  if (samples.empty()) return {};
  return {stack(map_to_vector(samples, [](const Sample& sample) { return &sample.image; })),
          map_to_vector(samples, &Sample::index), map_to_vector(samples, &Sample::hash)};
}

std::int64_t affordable_count(Dataset& data, const Network& network, std::int64_t most) {
  if (!network.tokenizer || network.is_function()) return most;
  constexpr std::int64_t fewest = 50;
  const Names sample = read_sentences(data, choose_balanced(data, texts_per_piece));
  double bytes = 1;
  for (const Tokenizer::Encoding& each : network.tokenizer->encode(sample))
    bytes += static_cast<double>(each.end - each.begin);
  const double work =
      bytes / static_cast<double>(sample.size()) * static_cast<double>(fs::file_size(network.path()));
  return std::min(most, std::max<std::int64_t>(std::llround(affordable_work / work), fewest));
}

void for_each_piece(Context& context, Dataset& data, std::span<const std::int64_t> indices,
                    const Network& network, const std::function<void(const Piece&)>& visit) {
  const Preprocessing& input = network.preprocessing;
  const std::int64_t size =
      network.tokenizer ? texts_per_piece
                        : std::clamp<std::int64_t>((1 << 22) / (input.height * input.width), 1, piece_size);
  trim_cache(cache_name, max_cache_bytes);
  Stopwatch silence;
  for (std::int64_t first = 0; first < std::ssize(indices); first += size) {
    if (silence.seconds() > seconds_between_signs) {
      context.say(
          fmt::format("Running the model: {} of {}", first, counted(std::ssize(indices), network.noun())));
      silence = {};
    }
    const Piece piece = read_piece(
        context, data, indices.subspan(first, std::min(size, std::ssize(indices) - first)), network);
    if (piece.batch.defined()) visit(piece);
  }
}

std::int64_t count_differences(const Task& task, std::span<const Label> first,
                               std::span<const Label> second) {
  return std::ranges::count_if(all_axes(std::ssize(first)), [&](std::int64_t i) {
    return !task.agrees(first[i], second[i]) && (is_answer(first[i]) || is_answer(second[i]));
  });
}

Pass run_in_batches(Network& network, const at::Tensor& batch, Detail detail) {
  std::vector<Pass> passes;
  for (const at::Tensor& part : batch.split(4 * network.batch_size()))
    passes.push_back(network.run(part, {detail}));
  return Pass::join(passes);
}

Pass run_cached(Network& network, const at::Tensor& batch, Detail detail, bool* was_cached) {
  // Nothing shows when a function's answers have changed.
  if (network.is_function()) return run_in_batches(network, batch, detail);
  std::string recipe = fmt::format("{} {} {} {} {}", network.fingerprint(), to_text(network.recipe()),
                                   network.obstacle(), network.engine().version, batch.size(0));
  if (network.engine().head != Head::classes) recipe += " " + task_name(network.engine().head);
  for (const Tap& tap : detail == Detail::logits ? std::span<const Tap>() : network.taps())
    recipe += fmt::format(" {}{}", tap.value, tap.recurrence ? std::to_string(tap.recurrence->step) : "");
  const std::hash<std::string_view> hash;
  const Json stored =
      cached(fmt::format("{}/{:016x}{:016x}", cache_name, hash(recipe), hash(raw_bytes(batch.contiguous()))),
             cache_version, [&] {
               if (was_cached != nullptr) *was_cached = false;
               const Pass pass = run_in_batches(network, batch, detail);
               Json parts;
               for (const auto& [name, part] : cached_parts) {
                 if (!(pass.*part).defined()) continue;
                 const std::string_view bytes = raw_bytes(pass.*part);
                 parts[name] = Json::binary({bytes.begin(), bytes.end()});
               }
               return parts;
             });
  Pass pass;
  for (const auto& [name, contents] : stored.items())
    pass.*cached_parts.at(name) = matrix_of(contents.get_binary(), batch.size(0));
  return pass;
}

}  // namespace jostle::model
