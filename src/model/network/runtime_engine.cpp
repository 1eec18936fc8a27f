#include "model/network/runtime_engine.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include <atomic>
#include "model/network/model_file.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t small_model_bytes = 1 << 24;
constexpr int max_sessions = 16;
/// In bulk, a run has about this many pixel values or tokens, and at most so many rows.
constexpr std::int64_t values_in_a_run = 1 << 16;
constexpr std::int64_t tokens_in_a_run = 512;
constexpr std::int64_t most_rows_in_a_run = 64;

}  // namespace

RuntimeEngine::RuntimeEngine(fs::path path, const onnx::ModelProto& model, const Anatomy& anatomy,
                             const Fed& example, Machine& machine)
    : path_(std::move(path)),
      machine_(machine),
      ports_(anatomy),
      copies_(std::max<std::int64_t>(anatomy.input_shape.front(), 1)),
      plain_(open(model)) {
  version = plain_.front().version();
  if (anatomy.input_shape.front() == 1) takes_batches_ = false;
  find_output(model, anatomy, run(plain_.front(), {&example, 1}).front());
}

std::deque<Session> RuntimeEngine::open(const onnx::ModelProto& model) const try {
  const std::size_t size = std::max<std::size_t>(model.ByteSizeLong(), 1);
  const int most = std::min(machine_.pool.size(), max_sessions);
  const int count =
      size <= small_model_bytes ? most : std::clamp<int>(machine_.session_bytes / size, 1, most);
  TargetOptions options = machine_.runtime;
  options.threads = size <= small_model_bytes ? 1 : machine_.pool.size() / count;
  std::deque<Session> sessions;
  for (int i = 0; i < count; ++i)
    sessions.emplace_back(machine_.installation(), options, model.SerializeAsString());
  return sessions;
} catch (const Invalid& error) {
  throw InputError("{}: ONNX Runtime cannot load the model: {}", path_.string(), error.what());
}

void RuntimeEngine::find_output(const onnx::ModelProto& model, const Anatomy& anatomy,
                                const std::vector<at::Tensor>& outputs) {
  const auto merit = [&](const at::Tensor& values, const std::string& name) {
    const auto is_long = [](std::int64_t size) { return size > 1; };
    const bool is_list = values.numel() > 0 && std::ranges::count_if(values.sizes(), is_long) <= 1;
    const bool is_numeric = values.is_floating_point() || (values.element_size() == 1 && values.numel() > 1);
    if (!is_list || !is_numeric || anatomy.logits.at(name).empty() ||
        (outputs.size() > 1 && values.numel() == 1))
      return 0;
    const bool is_named_so =
        std::ranges::any_of(std::array{"logit", "prob", "softmax", "pred"},
                            [&](const char* word) { return mentions(lower_case(name), word); });
    // A detector has a score for each place, beside a box for each.
    const bool has_boxes = std::ranges::any_of(outputs, [&](const at::Tensor& other) {
      return other.dim() == 3 && other.size(1) == values.numel() && other.size(2) > 1;
    });
    return has_boxes ? 0 : (is_named_so || anatomy.logits.at(name) != name ? 2 : 1);
  };
  int best = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.graph().output(static_cast<int>(i)).name();
    if (merit(outputs[i], name) > best)
      std::tie(best, output, output_position_) = std::tuple(merit(outputs[i], name), name, i);
  }
  if (best == 0) {
    throw InputError("{}: not a classifier: no output has one score for each class; '{}' has the shape [{}]",
                     path_.string(), model.graph().output(0).name(),
                     fmt::join(outputs.front().sizes(), ", "));
  }
  const at::Tensor values = outputs[output_position_].to(at::kDouble);
  scores = values.numel();
  sums_to_one_ =
      scores > 1 && values.min().item<double>() >= 0 && std::abs(values.sum().item<double>() - 1) < 1e-3;
  is_squashed_ = anatomy.logits.at(output) != output;
}

std::vector<at::Tensor> RuntimeEngine::typed(const Fed& fed) const {
  std::vector<at::Tensor> inputs = fed.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Type type = ports_.ports[i].type;
    if (inputs[i].is_floating_point() && !is_float(type))
      inputs[i] = inputs[i].round().clamp(static_cast<double>(min_integer(type)),
                                          static_cast<double>(max_integer(type)));
    inputs[i] = inputs[i].to(layout_of(type)).contiguous();
  }
  return inputs;
}

std::vector<Fed> RuntimeEngine::singles_of(const at::Tensor& rows, const Feed& feed) const {
  // A text that is fed alone gets no padding.
  if (ports_.reads_text) return map_to_vector(rows.split(1), std::cref(feed));
  return map_to_vector(feed(rows).inputs.front().split(1), [](const at::Tensor& row) { return Fed{{row}}; });
}

std::vector<std::vector<at::Tensor>> RuntimeEngine::run(Session& session, std::span<const Fed> singles) const
    try {
  auto inputs = map_to_vector(singles, [&](const Fed& single) { return typed(single); });
  if (copies_ == 1) return session.run(inputs);
  for (at::Tensor& input : std::views::join(inputs)) input = input.repeat_interleave(copies_, 0);
  std::vector<std::vector<at::Tensor>> runs = session.run(inputs);
  for (std::vector<at::Tensor>& outputs : runs) {
    for (at::Tensor& each : outputs) each = each.dim() > 0 ? each.chunk(copies_).front() : each;
  }
  return runs;
} catch (const Invalid& error) {
  throw InputError("{}: ONNX Runtime cannot run the model on an input of shape [1, {}]: {}", path_.string(),
                   fmt::join(singles.front().inputs.front().sizes().slice(1), ", "), error.what());
}

void RuntimeEngine::observe(const std::vector<Tap>& taps) {
  taps_ = taps;
  tapped_.clear();
}

void RuntimeEngine::open_tapped() {
  ModelFile file(path_);
  onnx::ModelProto& model = file.with_real_layers();
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const Tap& tap : taps_) {
    // Whole feature maps would take longer to send than to compute.
    const std::string real = add_cast_to_float(graph, tap.value);
    const bool pools = !ports_.reads_text && !tap.dense && !tap.weights.empty();
    onnx::ValueInfoProto& added = *graph.add_output();
    added.set_name(pools ? add_node(graph, "GlobalAveragePool", {real}).output(0) : real);
    added.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  }
  tapped_ = open(model);
}

Pass RuntimeEngine::run(const at::Tensor& batch, const Feed& feed, bool with_neurons) {
  if (with_neurons && tapped_.empty()) open_tapped();
  std::deque<Session>& sessions = with_neurons ? tapped_ : plain_;
  const std::vector<at::Tensor> shares = batch.chunk(std::ssize(sessions));
  std::vector<Pass> passes(shares.size());
  machine_.pool.for_each(std::ssize(shares), [&](std::int64_t share) {
    std::vector<Pass> rows;
    const std::vector<Fed> singles = singles_of(shares[share], feed);
    for (const std::vector<at::Tensor>& outputs : run(sessions[share], singles)) {
      const at::Tensor& mask = singles[rows.size()].mask;
      Pass& row = rows.emplace_back(logits_of(outputs[output_position_], 1, gives_probabilities(), head));
      if (!with_neurons) continue;
      std::vector<at::Tensor> layers;
      layers.reserve(taps_.size());
      for (std::size_t i = 0; i < taps_.size(); ++i)
        layers.push_back(neurons_of(outputs[outputs.size() - taps_.size() + i], taps_[i], 1, mask));
      row.neurons = at::cat(layers, 1);
      if (share == 0 && rows.size() == 1)
        sizes = map_to_vector(layers, [](const at::Tensor& layer) { return layer.size(1); });
    }
    passes[share] = Pass::join(rows);
  });
  return Pass::join(passes);
}

std::vector<at::Tensor> RuntimeEngine::groups_of(const at::Tensor& batch) const {
  const at::Tensor lengths =
      ports_.reads_text ? (batch >= 0).sum(1) : at::full({batch.size(0)}, batch[0].numel());
  const auto [sorted, order] = lengths.sort(/*stable=*/std::optional(true), 0, /*descending=*/true);
  const std::int64_t* length = sorted.const_data_ptr<std::int64_t>();
  const std::int64_t room = ports_.reads_text ? tokens_in_a_run : values_in_a_run;
  Shape counts;
  for (std::int64_t row = 0; row < batch.size(0); ++row) {
    const std::int64_t most = copies_ > 1 ? copies_ : std::min(room / length[row], most_rows_in_a_run);
    const bool joins = row > 0 && length[row] == length[row - 1] && counts.back() < most;
    ++(joins ? counts.back() : counts.emplace_back(0));
  }
  return order.split_with_sizes(counts);
}

at::Tensor RuntimeEngine::logits_together(Session& session, const at::Tensor& rows, const Feed& feed) const
    try {
  const std::int64_t count = std::max(rows.size(0), copies_);
  const std::vector<at::Tensor> inputs =
      typed(feed(count > rows.size(0) ? rows.index_select(0, at::arange(count) % rows.size(0)) : rows));
  const at::Tensor values = session.run({&inputs, 1}).front().at(output_position_);
  require(values.numel() == count * scores, "it gives no scores for each");
  return logits_of(values, count, gives_probabilities(), head).slice(0, 0, rows.size(0));
} catch (const Invalid& error) {
  throw InputError("{}: ONNX Runtime cannot run the model on {}: {}", path_.string(),
                   counted(rows.size(0), "input"), error.what());
}

bool RuntimeEngine::takes_together(const at::Tensor& rows, const Feed& feed) {
  const at::Tensor alone = run(rows, feed, /*with_neurons=*/false).logits.nan_to_num(0, 0, 0);
  try {
    const at::Tensor together = logits_together(plain_.front(), rows, feed).nan_to_num(0, 0, 0);
    return (together - alone).norm().item<double>() <= 1e-4 * alone.norm().item<double>();
  } catch (const InputError&) {
    // A worker that has died would start again without the model.
    plain_ = open(ModelFile(path_).proto);
    return false;
  }
}

Pass RuntimeEngine::run_in_bulk(const at::Tensor& batch, const Feed& feed) {
  const std::vector<at::Tensor> groups = groups_of(batch);
  const at::Tensor largest = std::ranges::max(groups, {}, &at::Tensor::numel);
  if (!takes_batches_ && largest.numel() > 1)
    takes_batches_ = takes_together(batch.index_select(0, largest), feed);
  if (!takes_batches_.value_or(true)) return run(batch, feed, /*with_neurons=*/false);
  std::vector<at::Tensor> parts(groups.size());
  std::atomic<std::size_t> next = 0;
  machine_.pool.for_each(std::ssize(plain_), [&](std::int64_t lane) {
    for (std::size_t group = next++; group < groups.size(); group = next++)
      parts[group] = logits_together(plain_[lane], batch.index_select(0, groups[group]), feed);
  });
  return {at::cat(parts).index_select(0, at::cat(groups).argsort())};
}

}  // namespace jostle::model
