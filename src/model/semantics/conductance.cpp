#include "model/semantics/conductance.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t node_count = 51;
constexpr std::size_t transformer_stages = 5;

Names usual_stages(const Anatomy& anatomy, const NativeProgram& program) {
  // By falling size.
  std::map<std::int64_t, std::string, std::greater<>> maps;
  Names blocks;
  for (const Tap& cut : anatomy.cuts) {
    const Shape& shape = program.shape_of(cut.value);
    if (only_moves(cut) || mentions(cut.op, "Pool")) continue;
    if (shape.size() == 4 && shape[1] > 3 && shape[2] > 1 && shape[3] > 3)
      maps[shape[2] * shape[3]] = cut.value;
    if (shape.size() == 3 && shape[1] > 1 && cut.op == "Add") blocks.push_back(cut.value);
  }
  Names names;
  if (maps.size() > 1 || blocks.size() < transformer_stages) {
    for (const auto& [size, value] : maps) names.push_back(value);
    return names;
  }
  // After the last block only the class token is read, which has no place in the image.
  for (std::size_t i = 0; i < transformer_stages; ++i)
    names.push_back(blocks[i * (blocks.size() - 3) / (transformer_stages - 1)]);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

/// Each channel's mean over its positions, summed over the rows.
at::Tensor channel_sums(const at::Tensor& values) {
  return values.dim() == 3 ? values.sum(0).mean(0) : values.sum(0).mean({1, 2});
}

}  // namespace

at::Tensor gauss_legendre_nodes(std::int64_t count) {
  // Golub and Welsch: they are the eigenvalues of the matrix of the polynomials' recurrence.
  const at::Tensor k = at::arange(1, count, at::kDouble);
  return (at::linalg_eigvalsh(at::diag(k / (4 * k * k - 1).sqrt(), -1)) + 1) / 2;
}

Stages::Stages(const Network& model, Names names) try
    : model_(model),
      engine_(model.interpreter("--criterion lg")),
      names_(names.empty() ? usual_stages(model.anatomy(), engine_.program()) : std::move(names)) {
  if (names_.empty())
    throw InputError("{}: --criterion lg needs feature maps, and the model has none", model.name());
  for (const std::string& name : names_) {
    const Shape& shape = engine_.program().shape_of(name);
    if (shape.size() != 3 && shape.size() != 4)
      throw InputError("--set lg_layers: '{}' is no feature map", name);
    sizes_.push_back(shape.size() == 3 ? shape.back() : shape[1]);
  }
  to_stages_ = engine_.program().route({model.anatomy().input}, names_);
  Names all = names_;
  all.push_back(engine_.scores());
  to_scores_ = engine_.program().route({model.anatomy().input}, all);
} catch (const NoAnswer& error) {
  throw InputError("--set lg_layers: {}", error.what());
}

std::vector<at::Tensor> Stages::maps_of(const at::Tensor& pixels) const {
  std::vector<at::Tensor> maps(names_.size());
  engine_.program().run(to_stages_, model_.inputs_of(pixels.to(engine_.program().device())).inputs,
                        [&](std::size_t stage, const at::Tensor& value) {
                          const auto side = static_cast<std::int64_t>(std::sqrt(value.size(1)));
                          maps[stage] =
                              (value.dim() == 4
                                   ? value
                                   : value.slice(1, -side * side).transpose(1, 2).unflatten(2, {side, side}))
                                  .cpu();
                        });
  return maps;
}

at::Tensor Stages::sweep(const at::Tensor& input, const at::Tensor& nodes, std::int64_t label) const {
  const WithAutograd with_autograd;
  const at::Tensor total = at::zeros({c10::sum_integers(sizes_)}, input.options());
  const std::vector<at::Tensor> sums = total.split_with_sizes(sizes_);
  // The last row of each stage in the chunk before, and its gradient.
  std::vector<std::pair<at::Tensor, at::Tensor>> last(names_.size());
  for (const at::Tensor& chunk : nodes.split(engine_.chunk())) {
    Shape shape(input.dim(), 1);
    shape.front() = -1;
    const at::Tensor path = (input * chunk.view(shape)).requires_grad_();
    std::vector<at::Tensor> values(names_.size() + 1);
    engine_.program().run(to_scores_, {&path, 1},
                          [&](std::size_t position, const at::Tensor& value) { values[position] = value; });
    const at::Tensor logits = engine_.logits_in(values.back(), chunk.numel());
    values.pop_back();
    if (!logits.requires_grad())
      throw InputError("{}: --criterion lg needs a gradient, and none passes", model_.name());
    logits.select(1, label).sum().backward({}, std::nullopt, false, at::TensorList(values));
    for (std::size_t stage = 0; stage < values.size(); ++stage) {
      const at::Tensor value = values[stage].detach();
      const at::Tensor gradient =
          values[stage].grad().defined() ? values[stage].grad() : at::zeros_like(value);
      auto& [earlier, earlier_gradient] = last[stage];
      if (earlier.defined())
        sums[stage].add_(channel_sums(earlier_gradient * (value.slice(0, 0, 1) - earlier)));
      sums[stage].add_(
          channel_sums((value.slice(0, 1) - value.slice(0, 0, -1)).mul_(gradient.slice(0, 0, -1))));
      last[stage] = {value.slice(0, -1), gradient.slice(0, -1)};
    }
  }
  return total.cpu();
}

at::Tensor Stages::conductance(const Image& image, std::int64_t label, ThreadPool& pool) const {
  const at::Device device = engine_.program().device();
  const at::Tensor input = model_.inputs_of(view_of(image).unsqueeze(0)).inputs.front().to(device);
  static const at::Tensor nodes = gauss_legendre_nodes(node_count).to(at::kFloat);
  // Neighbouring shares have one node in common, so more of them would waste more than they gain.
  const std::int64_t shares = device.is_cpu() ? std::min(pool.size(), 8) : 1;
  std::vector<at::Tensor> parts(shares);
  pool.for_each(shares, [&](std::int64_t share) {
    parts[share] =
        sweep(input,
              nodes.slice(0, share * (node_count - 1) / shares, (share + 1) * (node_count - 1) / shares + 1)
                  .to(device),
              label);
  });
  return at::stack(parts).sum(0);
}

}  // namespace jostle::model
