#include "model/network/runtime_engine.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "model/network/model_file.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t small_model_bytes = 1 << 24;
constexpr int max_sessions = 16;

}  // namespace

RuntimeEngine::RuntimeEngine(fs::path path, const onnx::ModelProto& model, const Anatomy& anatomy,
                             const Fed& example, Machine& machine)
    : path_(std::move(path)),
      machine_(machine),
      ports_(anatomy),
      copies_(std::max<std::int64_t>(anatomy.input_shape.front(), 1)),
      plain_(open(model)) {
  find_output(model, anatomy, run(plain_.front(), {&example, 1}).front());
}

std::deque<Session> RuntimeEngine::open(const onnx::ModelProto& model) const try {
  const bool is_small = model.ByteSizeLong() <= small_model_bytes;
  TargetOptions options = machine_.runtime;
  if (is_small) options.threads = 1;
  std::deque<Session> sessions;
  for (int i = 0; i < (is_small ? std::min(machine_.pool.size(), max_sessions) : 1); ++i)
    sessions.emplace_back(machine_.installation, options, model.SerializeAsString());
  return sessions;
} catch (const Invalid& error) {
  throw InputError("{}: ONNX Runtime cannot load the model: {}", path_.string(), error.what());
}

void RuntimeEngine::find_output(const onnx::ModelProto& model, const Anatomy& anatomy,
                                const std::vector<at::Tensor>& outputs) {
  const auto merit = [&](const at::Tensor& scores, const std::string& name) {
    const auto is_long = [](std::int64_t size) { return size > 1; };
    const bool is_list = scores.numel() > 0 && std::ranges::count_if(scores.sizes(), is_long) <= 1;
    const bool is_numeric = scores.is_floating_point() || (scores.element_size() == 1 && scores.numel() > 1);
    if (!is_list || !is_numeric || anatomy.logits.at(name).empty() ||
        (outputs.size() > 1 && scores.numel() == 1))
      return 0;
    const bool is_named_so =
        std::ranges::any_of(std::array{"logit", "prob", "softmax", "pred"},
                            [&](const char* word) { return mentions(lower_case(name), word); });
    // A detector has a score for each place, beside a box for each.
    const bool has_boxes = std::ranges::any_of(outputs, [&](const at::Tensor& other) {
      return other.dim() == 3 && other.size(1) == scores.numel() && other.size(2) > 1;
    });
    return has_boxes ? 0 : (is_named_so || anatomy.logits.at(name) != name ? 2 : 1);
  };
  int best = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.graph().output(static_cast<int>(i)).name();
    if (merit(outputs[i], name) > best)
      std::tie(best, output_, output_position_) = std::tuple(merit(outputs[i], name), name, i);
  }
  if (best == 0) {
    throw InputError("{}: not a classifier: no output has one score for each class; '{}' has the shape [{}]",
                     path_.string(), model.graph().output(0).name(),
                     fmt::join(outputs.front().sizes(), ", "));
  }
  const at::Tensor scores = outputs[output_position_].to(at::kDouble);
  scores_ = scores.numel();
  const bool sums_to_one = scores.numel() > 1 && scores.min().item<double>() >= 0 &&
                           std::abs(scores.sum().item<double>() - 1) < 1e-3;
  gives_probabilities_ = sums_to_one || anatomy.logits.at(output_) != output_;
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
    for (at::Tensor& output : outputs) output = output.dim() > 0 ? output.chunk(copies_).front() : output;
  }
  return runs;
} catch (const Invalid& error) {
  throw InputError("{}: ONNX Runtime cannot run the model on an input of shape [1, {}]: {}", path_.string(),
                   fmt::join(singles.front().inputs.front().sizes().slice(1), ", "), error.what());
}

void RuntimeEngine::observe(std::vector<Tap> taps) {
  taps_ = std::move(taps);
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
    onnx::ValueInfoProto& output = *graph.add_output();
    output.set_name(pools ? add_node(graph, "GlobalAveragePool", {real}).output(0) : real);
    output.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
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
      Pass& row = rows.emplace_back(logits_of(outputs[output_position_], 1, gives_probabilities_));
      if (!with_neurons) continue;
      std::vector<at::Tensor> layers;
      layers.reserve(taps_.size());
      for (std::size_t i = 0; i < taps_.size(); ++i)
        layers.push_back(neurons_of(outputs[outputs.size() - taps_.size() + i], taps_[i], 1, mask));
      row.neurons = at::cat(layers, 1);
      if (share == 0 && rows.size() == 1)
        sizes_ = map_to_vector(layers, [](const at::Tensor& layer) { return layer.size(1); });
    }
    passes[share] = Pass::join(rows);
  });
  return Pass::join(passes);
}

}  // namespace jostle::model
