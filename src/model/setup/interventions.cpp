#include "model/setup/interventions.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t most_chained_layers = 8;

/// What the `later` layer reads, taken before any flattening, if it has a channel for each of the `neurons`
/// of the `earlier` one. Otherwise the earlier layer's own output.
Tap link_between(const Network& network, const Tap& earlier, std::int64_t neurons, const Tap& later) {
  if (earlier.recurrence) return earlier;
  const Anatomy& anatomy = network.anatomy();
  const NativeProgram& program = network.interpreter("cac").program();
  const auto position = [&](const Tap& tap) {
    return std::ranges::find(anatomy.layers, tap.value, &Tap::value);
  };
  std::string value = later.input;
  while (anatomy.rearranged.contains(value)) value = anatomy.rearranged.at(value);
  const Shape& shape = program.shape_of(value);
  const bool has_channels = shape.size() == program.shape_of(earlier.value).size() &&
                            (earlier.dense ? shape.back() : shape.at(1)) == neurons;
  const bool follows =
      position(earlier) + 1 == position(later) && program.side_inputs(earlier.value, value).empty();
  return {.value = has_channels && follows ? value : earlier.value, .dense = earlier.dense};
}

/// Rows of a factor for each neuron, in a shape that multiplies a batch of `value` with as many rows.
at::Tensor spread_over(const at::Tensor& value, const Tap& tap, const at::Tensor& factors) {
  if (tap.recurrence) {
    const at::Tensor by_direction = factors.reshape({factors.size(0), -1, value.size(-1)});
    if (!tap.recurrence->has_batch_first) return by_direction.transpose(0, 1);
    return value.dim() == 4 ? by_direction.unsqueeze(1) : by_direction;
  }
  Shape shape(value.dim(), 1);
  shape.front() = factors.size(0);
  (tap.dense ? shape.back() : shape.at(1)) = factors.size(1);
  return factors.reshape(shape);
}

class ModelInterventions final : public Interventions {
 public:
  ModelInterventions(Network& network, const std::function<at::Tensor()>& profile)
      : network_(network), engine_(network.interpreter("cac")) {
    const std::vector<Tap> layers = network.taps();
    const NativeProgram& program = engine_.program();
    std::vector<Tap> sources;
    Names all_inputs;
    for (std::size_t i = 0; i + 1 < layers.size(); ++i) {
      const Tap& source =
          sources.emplace_back(link_between(network, layers[i], network.sizes()[i], layers[i + 1]));
      const std::string& damped = source.recurrence ? source.recurrence->passed_on : source.value;
      Names inputs = program.side_inputs(damped, layers[i + 1].value);
      inputs.insert(inputs.begin(), damped);
      links_.push_back({program.route(inputs, {layers[i + 1].value}), all_inputs.size(), inputs.size(),
                        source, layers[i + 1]});
      all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
    }
    has_shapes_ = network.tokenizer || std::ranges::any_of(all_inputs, [&](const std::string& name) {
                    return program.shape_of(name).size() < 2;
                  });
    to_links_ = program.route(network.anatomy().input_names(), all_inputs);
    network.observe(sources);
    sources_ = profile().split_with_sizes(network.sizes(), 1);
    network.observe(layers);
  }

  at::Tensor profile_sources(std::size_t link) override { return sources_.at(link); }

  std::vector<at::Tensor> effects(const at::Tensor& input,
                                  const std::vector<at::Tensor>& damping) const override {
    std::vector<at::Tensor> values(links_.back().first + links_.back().count);
    const std::int64_t copies = engine_.chunk();
    const Fed fed = network_.inputs_of(input.repeat_interleave(has_shapes_ ? copies : 1, 0));
    engine_.program().run(to_links_, fed.inputs, [&](std::size_t position, const at::Tensor& value) {
      values[position] = has_shapes_ ? value : value.repeat_interleave(copies, 0);
    });
    std::vector<at::Tensor> all;
    for (std::size_t i = 0; i < links_.size(); ++i) {
      std::vector<at::Tensor> parts;
      const std::int64_t sources = damping[i].size(0);
      for (const at::Tensor& factors :
           at::constant_pad_nd(damping[i], {0, 0, 0, (copies - sources % copies) % copies}).split(copies))
        parts.push_back(effects_of(links_[i], std::span(values).subspan(links_[i].first, links_[i].count),
                                   factors, fed.mask));
      all.push_back(at::cat(parts).slice(0, 0, sources).cpu());
    }
    return all;
  }

 private:
  struct Link {
    NativeProgram::Route route;
    /// Its inputs among those of all links. The first is the one that is damped.
    std::size_t first;
    std::size_t count;
    Tap from;
    Tap to;
  };

  /// `values` are those of as many copies of one input as `factors` has rows.
  at::Tensor effects_of(const Link& link, std::span<const at::Tensor> values, const at::Tensor& factors,
                        const at::Tensor& mask) const {
    std::vector<at::Tensor> inputs(values.begin(), values.end());
    inputs.front() =
        inputs.front() * spread_over(inputs.front(), link.from, factors).to(inputs.front().device());
    at::Tensor result;
    engine_.program().run(link.route, inputs, [&](std::size_t, const at::Tensor& value) {
      result = neurons_of(value, link.to, factors.size(0), mask);
    });
    return result;
  }

  const Network& network_;
  const NativeEngine& engine_;
  std::vector<Link> links_;
  NativeProgram::Route to_links_;
  /// Whether a link reads more than a row for each input, such as a shape. The copies then start at the
  /// input.
  bool has_shapes_ = false;
  std::vector<at::Tensor> sources_;
};

}  // namespace

std::vector<Tap> without_steps(std::vector<Tap> layers) {
  std::erase_if(layers, [](const Tap& tap) { return tap.recurrence && tap.recurrence->step > 0; });
  for (Tap& tap : layers) {
    if (tap.recurrence) tap.recurrence->step = -1;
  }
  return layers;
}

std::vector<std::int64_t> causal_layers(const Network& network) {
  const std::vector<Tap>& layers = network.taps();
  const NativeProgram& program = network.interpreter("cac").program();
  const auto branches = [&](const Tap& earlier, const Tap& later) {
    return !program.side_inputs(earlier.value, later.value).empty();
  };
  const std::int64_t count = std::ssize(layers);
  if (count <= 3 ||
      (layers.size() <= most_chained_layers && std::ranges::adjacent_find(layers, branches) == layers.end()))
    return all_axes(count);
  // Every layer of a transformer is wide, so only short links are affordable.
  if (network.tokenizer) return {count - 3, count - 2, count - 1};
  // The cost of an input grows with the neurons that are sources, so each third gives its narrowest layer.
  const auto narrowest = [&](std::int64_t third) {
    const auto sizes = network.sizes().begin();
    return std::min_element(sizes + third * count / 3, sizes + (third + 1) * count / 3) - sizes;
  };
  return {narrowest(0), narrowest(1), count - 1};
}

std::unique_ptr<Interventions> intervene_in(Network& network, const std::function<at::Tensor()>& profile) {
  return std::make_unique<ModelInterventions>(network, profile);
}

}  // namespace jostle::model
