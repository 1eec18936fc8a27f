#include "model/setup/interventions.hpp"

namespace jostle::model {
namespace {

constexpr std::size_t longest_chain = 8;

/// What the `later` layer reads, taken before any flattening, if it has a channel for each of the `neurons`
/// of the `earlier` one. Otherwise the earlier layer's own output.
Tap link_between(const Classifier& classifier, const Tap& earlier, std::int64_t neurons, const Tap& later) {
  const Anatomy& anatomy = classifier.anatomy();
  const NativeProgram& program = classifier.interpreter("cac").program();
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

class ModelInterventions final : public Interventions {
 public:
  ModelInterventions(Classifier& classifier, const std::function<at::Tensor()>& profile)
      : classifier_(classifier), engine_(classifier.interpreter("cac")) {
    const std::vector<Tap> layers = classifier.taps();
    const NativeProgram& program = engine_.program();
    std::vector<Tap> sources;
    Names all_inputs;
    for (std::size_t i = 0; i + 1 < layers.size(); ++i) {
      const Tap& source =
          sources.emplace_back(link_between(classifier, layers[i], classifier.sizes()[i], layers[i + 1]));
      Names inputs = program.side_inputs(source.value, layers[i + 1].value);
      inputs.insert(inputs.begin(), source.value);
      links_.push_back({program.route(inputs, {layers[i + 1].value}), all_inputs.size(), inputs.size(),
                        source.dense, layers[i + 1].dense});
      all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
    }
    to_links_ = program.route({classifier.anatomy().input}, all_inputs);
    classifier.observe(sources);
    sources_ = profile().split_with_sizes(classifier.sizes(), 1);
    classifier.observe(layers);
  }

  at::Tensor profile_sources(std::size_t link) override { return sources_.at(link); }

  std::vector<at::Tensor> effects(const at::Tensor& input,
                                  const std::vector<at::Tensor>& damping) const override {
    std::vector<at::Tensor> values(links_.back().first + links_.back().count);
    engine_.program().run(to_links_, std::array{classifier_.inputs_of(input)},
                          [&](std::size_t position, const at::Tensor& value) { values[position] = value; });
    std::vector<at::Tensor> all;
    for (std::size_t i = 0; i < links_.size(); ++i) {
      std::vector<at::Tensor> parts;
      for (const at::Tensor& factors : damping[i].split(engine_.chunk()))
        parts.push_back(
            effects_of(links_[i], std::span(values).subspan(links_[i].first, links_[i].count), factors));
      all.push_back(at::cat(parts).cpu());
    }
    return all;
  }

 private:
  struct Link {
    NativeProgram::Route route;
    /// Its inputs among those of all links. The first is the one that is damped.
    std::size_t first;
    std::size_t count;
    bool from_dense;
    bool to_dense;
  };

  /// Runs a batch that has a copy of the link's inputs for each row of `factors`.
  at::Tensor effects_of(const Link& link, std::span<const at::Tensor> values,
                        const at::Tensor& factors) const {
    const std::int64_t copies = factors.size(0);
    Shape shape(values.front().dim(), 1);
    shape.front() = copies;
    (link.from_dense ? shape.back() : shape.at(1)) = factors.size(1);
    std::vector<at::Tensor> inputs{values.front() * factors.reshape(shape).to(values.front().device())};
    for (const at::Tensor& side : values.subspan(1))
      inputs.push_back(side.is_floating_point() && side.dim() > 1 ? side.repeat_interleave(copies, 0) : side);
    at::Tensor result;
    engine_.program().run(link.route, inputs, [&](std::size_t, const at::Tensor& value) {
      result = neurons_of(value, link.to_dense, copies);
    });
    return result;
  }

  const Classifier& classifier_;
  const NativeEngine& engine_;
  std::vector<Link> links_;
  NativeProgram::Route to_links_;
  std::vector<at::Tensor> sources_;
};

}  // namespace

std::vector<std::int64_t> causal_layers(const Classifier& classifier) {
  const std::vector<Tap>& layers = classifier.taps();
  const NativeProgram& program = classifier.interpreter("cac").program();
  const auto branches = [&](const Tap& earlier, const Tap& later) {
    return !program.side_inputs(earlier.value, later.value).empty();
  };
  const std::int64_t count = std::ssize(layers);
  if (count <= 3 ||
      (layers.size() <= longest_chain && std::ranges::adjacent_find(layers, branches) == layers.end()))
    return all_axes(count);
  // The cost of an input grows with the neurons that are sources, so each third gives its narrowest layer.
  const auto narrowest = [&](std::int64_t third) {
    const auto sizes = classifier.sizes().begin();
    return std::min_element(sizes + third * count / 3, sizes + (third + 1) * count / 3) - sizes;
  };
  return {narrowest(0), narrowest(1), count - 1};
}

std::unique_ptr<Interventions> intervene_in(Classifier& classifier,
                                            const std::function<at::Tensor()>& profile) {
  return std::make_unique<ModelInterventions>(classifier, profile);
}

}  // namespace jostle::model
