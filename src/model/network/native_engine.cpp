#include "model/network/native_engine.hpp"

#include <ATen/core/LegacyTypeDispatch.h>

#include "graph/edit.hpp"
#include "graph/proto.hpp"

namespace jostle::model {
namespace {

/// How many elements a chunk may compute: on the CPU about what the last cache holds.
constexpr std::int64_t cpu_chunk_elements = std::int64_t{1} << 23;
constexpr std::int64_t gpu_chunk_elements = std::int64_t{1} << 31;
/// A chunk of texts has room for this many tokens for each.
constexpr std::int64_t tokens_per_text = 48;
/// So many wasted tokens cost less than fetching the weights once more.
constexpr std::int64_t least_padding = 8;

/// The graph, with its float32 weights left as they are. The reference's float64 would double their size.
Graph graph_with_narrow_weights(onnx::ModelProto model) {
  Values weights;
  for (onnx::TensorProto& constant : *model.mutable_graph()->mutable_initializer()) {
    if (constant.data_type() != onnx::TensorProto::FLOAT || !constant.has_raw_data()) continue;
    const at::Tensor data = at::empty(Shape(constant.dims().begin(), constant.dims().end()), at::kFloat);
    const std::unique_ptr<std::string> bytes(constant.release_raw_data());
    require(bytes->size() == data.nbytes(), "a weight's data does not fill its shape");
    bytes->copy(static_cast<char*>(data.data_ptr()), data.nbytes());
    weights[constant.name()] = {Type::float32, data};
    constant.clear_dims();
    constant.add_dims(0);
  }
  Graph graph = from_proto(model);
  for (auto& [name, value] : weights) graph.leaves[name] = std::move(value);
  return graph;
}

/// An export for a fixed batch spells that size out in each Reshape. A 0 there copies it from the data.
void loosen_batch(Graph& graph, std::int64_t batch) {
  std::set<std::string> varying(graph.inputs.begin(), graph.inputs.end());
  Values constants = graph.leaves;
  NameSource new_name(graph);
  for (Node& node : graph.nodes) {
    if (node.op == "Constant" && node.attributes.contains("value"))
      constants[node.outputs.front()] = std::get<Tensor>(node.attributes.at("value"));
    if (std::ranges::none_of(node.inputs, [&](const std::string& name) { return varying.contains(name); }))
      continue;
    varying.insert(node.outputs.begin(), node.outputs.end());
    if (node.op != "Reshape" || node.inputs.size() != 2 || !constants.contains(node.inputs[1])) continue;
    const std::span<const std::int64_t> declared = constants.at(node.inputs[1]).integers();
    if (declared.size() < 2 || declared.front() != batch) continue;
    Shape sizes(declared.begin(), declared.end());
    sizes.front() = contains(sizes, -1) ? 0 : -1;
    graph.leaves[node.inputs[1] = new_name()] = {Type::int64, integer_list(sizes)};
    node.attributes.erase("allowzero");
  }
}

Graph runnable_graph(onnx::ModelProto model, const Anatomy& anatomy, const Fed& example) {
  Graph graph = graph_with_narrow_weights(std::move(model));
  for (std::size_t i = 0; i < anatomy.ports.size(); ++i)
    graph.leaves[anatomy.ports[i].name] = {anatomy.ports[i].type, example.inputs[i]};
  // An input that nothing reads is fed all the same.
  if (anatomy.ports.size() > 1) std::ranges::copy(graph.inputs, std::back_inserter(graph.outputs));
  if (anatomy.input_shape.front() > 0) loosen_batch(graph, anatomy.input_shape.front());
  return graph;
}

Names values_at(const std::vector<Tap>& head, const std::vector<Tap>& taps) {
  Names names;
  for (const auto* list : {&head, &taps})
    std::ranges::transform(*list, std::back_inserter(names), &Tap::value);
  return names;
}

at::Tensor scaled_by_range(const at::Tensor& neurons, const at::Tensor& value) {
  const at::Tensor rows =
      (value.dim() == 4 ? value.permute({0, 2, 3, 1}) : value).to(at::kFloat).reshape({neurons.size(0), -1});
  const at::Tensor lowest = rows.amin(1, true);
  return ((neurons - lowest) / (rows.amax(1, true) - lowest)).nan_to_num(0, 0, 0);
}

/// Leaves out the taps without weight, which would each cost a pass over their feature map.
at::Tensor weighted_sum(const Weights& weights, const at::Tensor& logits,
                        const std::vector<at::Tensor>& layers) {
  at::Tensor sum = (logits * weights.logits.to(logits.device())).sum();
  std::int64_t start = 0;
  for (const at::Tensor& layer : layers) {
    const at::Tensor part =
        weights.neurons.narrow(1, std::exchange(start, start + layer.size(1)), layer.size(1));
    if (part.any().item<bool>()) sum = sum + (layer * part.to(layer.device())).sum();
  }
  return sum;
}

}  // namespace

NativeEngine::NativeEngine(onnx::ModelProto model, const Anatomy& anatomy, const Engine& like,
                           const at::Tensor& examples, const Feed& feed, Machine& machine)
    : program_(runnable_graph(std::move(model), anatomy, feed(examples.slice(0, 0, 1))), machine.device),
      machine_(machine),
      inputs_(anatomy.input_names()),
      reads_text_(anatomy.reads_text),
      token_vectors_(anatomy.token_vectors),
      head_{{like.head == Head::values ? like.output : anatomy.logits.at(like.output)}},
      takes_logarithm_(like.gives_probabilities() && head_.front().value == like.output),
      kind_(like.head) {
  if (!anatomy.layers.empty())
    head_.push_back({.value = anatomy.layers.back().input, .dense = anatomy.layers.back().dense});
  plain_route_ = program_.route(inputs_, values_at(head_, {}));
  observe(anatomy.layers);
  const double tolerance = anatomy.is_narrow ? 0.02 : 1e-3;
  ignores_padding_ = takes_batches(examples, feed, tolerance);
  const auto unpadded = [&] { return examples.slice(1, 0, (examples[0] >= 0).sum().item<std::int64_t>()); };
  if (!ignores_padding_ && !(reads_text_ && takes_batches(unpadded(), feed, tolerance))) return;
  const std::int64_t elements = std::max<std::int64_t>(program_.elements(), 1);
  // With fewer than four, the weights are fetched too often.
  chunk_ = machine.device.is_cpu() ? std::clamp<std::int64_t>(cpu_chunk_elements / elements, 4, 128)
                                   : std::clamp<std::int64_t>(gpu_chunk_elements / elements, 4, 1024);
  chunk_ = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(chunk_)));
}

bool NativeEngine::takes_batches(const at::Tensor& examples, const Feed& feed, double tolerance) const {
  const Pass alone = run(examples, feed, {Detail::neurons});
  try {
    // Attention may put the tokens before the batch, which only the neurons show.
    const Pass together = run_chunk(examples, feed, {Detail::neurons}, 0);
    const auto agree = [&](const at::Tensor& a, const at::Tensor& b) {
      return a.sizes() == b.sizes() &&
             (a - b).nan_to_num().norm().item<double>() <= tolerance * a.nan_to_num().norm().item<double>();
    };
    return agree(alone.logits, together.logits) && (taps_.empty() || agree(alone.neurons, together.neurons));
  } catch (const NoAnswer&) {
    return false;
  } catch (const c10::Error&) {
    return false;
  }
}

Shape NativeEngine::observe(std::vector<Tap> taps) {
  taps_ = std::move(taps);
  tapped_route_ = program_.route(inputs_, values_at(head_, taps_));
  Shape sizes;
  for (const Tap& tap : taps_) {
    const Shape& shape = program_.shape_of(tap.value);
    const std::int64_t directions = tap.recurrence ? shape.at(tap.recurrence->has_batch_first ? 2 : 1) : 1;
    sizes.push_back(tap.dense || shape.size() <= 2 ? directions * shape.back() : shape[1]);
  }
  return sizes;
}

Pass NativeEngine::run_chunk(const at::Tensor& rows, const Feed& feed, const Query& query,
                             std::int64_t first) const {
  const WithAutograd with_autograd;
  std::optional<at::AutoDispatchBelowADInplaceOrView> without_autograd;
  if (!query.objective) without_autograd.emplace();
  at::Tensor source = reads_text_ ? rows : rows.to(machine_.device);
  if (query.objective) source = source.to(at::kFloat).detach().requires_grad_();

  const std::int64_t count = rows.size(0);
  const bool is_tapped = query.detail != Detail::logits;
  Pass pass;
  at::Tensor logits;
  std::vector<at::Tensor> layers(is_tapped ? taps_.size() : 0);
  std::vector<at::Tensor> scaled(query.detail == Detail::scaled ? taps_.size() : 0);
  const Fed fed = feed(source);
  program_.run(is_tapped ? tapped_route_ : plain_route_, fed.inputs,
               [&](std::size_t position, const at::Tensor& value) {
                 if (position == 0) {
                   logits = logits_in(value, count);
                 } else if (position < head_.size()) {
                   pass.features = neurons_of(value.detach(), head_[position], count, fed.mask);
                 } else {
                   const std::size_t tap = position - head_.size();
                   layers[tap] = neurons_of(value, taps_[tap], count, fed.mask).to(machine_.device);
                   if (!scaled.empty())
                     scaled[tap] = scaled_by_range(layers[tap].detach(), value.detach().to(machine_.device));
                 }
               });
  pass.logits = logits.detach().cpu().contiguous();
  if (pass.features.defined()) pass.features = pass.features.cpu();
  if (!layers.empty()) pass.neurons = at::cat(layers, 1).detach().cpu();
  if (!scaled.empty()) pass.scaled = at::cat(scaled, 1).cpu();
  if (!query.objective) return pass;

  if (!logits.requires_grad()) throw Unsupported("no gradient passes from its scores to its input");
  const Weights weights = query.objective(pass, first);
  if (weights.logits.defined()) weighted_sum(weights, logits, layers).backward();
  pass.gradient = source.grad().defined() ? source.grad().nan_to_num(0, 0, 0).cpu() : at::zeros(rows.sizes());
  return pass;
}

at::Tensor NativeEngine::saliency_of_chunk(const Fed& fed, const at::Tensor& places,
                                           const Slope& slope) const {
  const WithAutograd with_autograd;
  Names names = inputs_;
  std::vector<at::Tensor> inputs = fed.inputs;
  program_.run(program_.route(inputs_, {token_vectors_}), fed.inputs,
               [&](std::size_t, const at::Tensor& value) { inputs.push_back(value); });
  const at::Tensor vectors = inputs.back();
  if (!vectors.is_floating_point() || vectors.dim() != 3 || vectors.sizes().slice(0, 2) != fed.mask.sizes())
    return at::zeros_like(fed.mask);
  names.push_back(token_vectors_);
  vectors.requires_grad_();
  at::Tensor logits;
  program_.run(program_.route(names, {scores()}), inputs, [&](std::size_t, const at::Tensor& value) {
    logits = logits_in(value, places.size(0)).cpu();
  });
  if (!logits.requires_grad()) return at::zeros_like(fed.mask);
  const at::Tensor scores = logits.detach().contiguous();
  const at::Tensor weights = at::zeros_like(scores);
  for (std::int64_t row = 0; row < places.size(0); ++row)
    slope(places[row].item<std::int64_t>(), row_of(scores, row), mutable_row_of(weights, row));
  (logits * weights).sum().backward();
  return vectors.grad().norm(2, 2).nan_to_num(0, 0, 0).to(at::kCPU, at::kFloat);
}

std::vector<at::Tensor> NativeEngine::saliency(const at::Tensor& ids, const Feed& feed,
                                               const Slope& slope) const {
  std::vector<at::Tensor> rows(ids.size(0));
  const std::vector<at::Tensor> groups =
      token_vectors_.empty() ? std::vector<at::Tensor>() : groups_by_length(ids, machine_.pool.size());
  machine_.pool.for_each(std::ssize(groups), [&](std::int64_t group) {
    const Fed fed = feed(ids.index_select(0, groups[group]));
    const at::Tensor sizes = saliency_of_chunk(fed, groups[group], slope);
    for (std::int64_t row = 0; row < sizes.size(0); ++row)
      rows[groups[group][row].item<std::int64_t>()] = sizes[row].masked_select(fed.mask[row] > 0);
  });
  return rows;
}

std::vector<at::Tensor> NativeEngine::groups_by_length(const at::Tensor& ids, int threads) const {
  const auto [sorted, order] = (ids >= 0).sum(1).sort(/*stable=*/std::optional(true), 0, /*descending=*/true);
  const std::int64_t* lengths = sorted.const_data_ptr<std::int64_t>();
  const std::int64_t most_tokens =
      std::min(chunk_ * tokens_per_text, sorted.sum().item<std::int64_t>() / threads);
  Shape sizes;
  for (std::int64_t row = 0; row < ids.size(0); ++row) {
    const std::int64_t longest = sizes.empty() ? 0 : lengths[row - sizes.back()];
    const bool joins =
        chunk_ > 1 && !sizes.empty() && (sizes.back() + 1) * longest <= most_tokens &&
        lengths[row] >= (ignores_padding_ ? longest - std::max(longest / 8, least_padding) : longest);
    ++(joins ? sizes.back() : sizes.emplace_back(0));
  }
  return order.split_with_sizes(sizes);
}

Pass NativeEngine::run_by_length(const at::Tensor& ids, const Feed& feed, const Query& query,
                                 ThreadPool& pool) const {
  const std::vector<at::Tensor> groups = groups_by_length(ids, pool.size());
  std::vector<Pass> passes(groups.size());
  pool.for_each(std::ssize(groups), [&](std::int64_t group) {
    passes[group] = run_chunk(ids.index_select(0, groups[group]), feed, query, 0);
  });
  return Pass::join(passes).select(integers_in(at::cat(groups).argsort()));
}

Pass NativeEngine::run(const at::Tensor& batch, const Feed& feed, const Query& query) const {
  ThreadPool alone(1);
  ThreadPool& pool = machine_.device.is_cpu() ? machine_.pool : alone;
  if (reads_text_) return run_by_length(batch, feed, query, pool);
  const std::int64_t count = batch.size(0);
  const std::int64_t turns = (count + chunk_ * pool.size() - 1) / (chunk_ * pool.size());
  const std::int64_t pieces = std::min(turns * pool.size(), count);
  std::vector<Pass> passes(pieces);
  pool.for_each(pieces, [&](std::int64_t piece) {
    const std::int64_t first = piece * count / pieces;
    passes[piece] = run_chunk(batch.slice(0, first, (piece + 1) * count / pieces), feed, query, first);
  });
  return Pass::join(passes);
}

}  // namespace jostle::model
