// Operators that scale elements by statistics of their neighbours.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/window.hpp"

namespace jostle {
namespace {

/// Applies `along` to the lanes of a softmax. Before opset 13, a lane is all the axes from `axis` on.
template <class Along>
at::Tensor over_lanes(const Call& call, Along along) {
  const std::int64_t axis = call.axis(call[0].dim());
  if (call[0].numel() == 0) return call[0];
  if (call.schema.version >= 13) return along(call[0], axis);
  return along(call[0].flatten(axis), axis).reshape(call[0].sizes());
}

Results softmax(const Call& call) {
  return over_lanes(call, [&](const at::Tensor& x, std::int64_t axis) {
    return call.node.op == "Softmax" ? softmax_of(call, x, axis, call.type()) : log_softmax_of(call, x, axis);
  });
}

Results hardmax(const Call& call) {
  return over_lanes(call, [](const at::Tensor& x, std::int64_t axis) {
    return nan_where(x.isnan().any(axis, true), at::zeros_like(x).scatter(axis, x.argmax(axis, true), 1));
  });
}

void draw_along_axis(Draft& draft) { draft.axis(std::ssize(draft.subject(1))); }

struct Standardized {
  at::Tensor y;
  at::Tensor mean;
  at::Tensor variance;
};

Standardized standardize(const Call& call, const at::Tensor& input, const Shape& axes, Type precision) {
  std::int64_t terms = 1;
  for (const std::int64_t axis : axes) terms *= input.size(axis);
  if (terms == 0) throw Unspecified("the mean of nothing is open");
  const Summation sum(call, terms, precision);
  const at::Tensor x = sum.factor(input);
  const at::Tensor exact_mean = x.mean(axes, true);
  const at::Tensor mean = sum.result(exact_mean);
  at::Tensor deviation = x - mean;
  // A kernel that computes x a + b, with b = -mean a, cancels there without the variance seeing it.
  const at::Tensor spread = call.noise.crude() ? x - exact_mean : deviation;
  at::Tensor variance = sum.result(spread.square().mean(axes, true));
  // Its text does not define the variance, and its function body subtracts the squared mean.
  if (call.node.op == "GroupNormalization")
    variance = call.noise.absolute(variance, sum.relative_error() * mean.square());
  // That kernel also rounds each x a on its own.
  if (call.noise.crude()) deviation = call.noise.absolute(deviation, sum.relative_error() / 4 * x.abs());
  return {deviation / (variance + call.real("epsilon")).sqrt(), mean, variance};
}

/// The narrower of the input's type and `stash_type`, in which the statistics are computed.
Type stashed_precision(const Call& call) {
  const Type stash = type_from_onnx(call.integer_or("stash_type", onnx_code(call.type())));
  require(is_float(stash), "stash_type must be a float type");
  return format_of(stash).relative_error > format_of(call.type()).relative_error ? stash : call.type();
}

at::Tensor per_channel(const Call& call, std::size_t index) {
  const at::Tensor& x = call[0];
  if (call.integer_or("spatial", 1) == 0) {
    require(call[index].sizes() == x.sizes().slice(1),
            "with spatial=0 each parameter has the shape of one sample");
    return call[index];
  }
  require(call[index].sizes().equals({x.dim() > 1 ? x.size(1) : 1}),
          "each parameter has one entry for each channel");
  return along_axis(call[index], std::min<std::int64_t>(x.dim() - 1, 1), x.dim());
}

Results batch_normalization(const Call& call) {
  require(call[0].dim() >= 1, "the input must have a batch axis");
  // Parameters of a narrower type may narrow the whole computation.
  const Type precision = std::ranges::max({call.type(), call.type(1), call.type(3)}, {},
                                          [](Type type) { return format_of(type).relative_error; });
  const Summation sum(call, 1, precision);
  const auto parameter = [&](std::size_t index) { return sum.factor(per_channel(call, index)); };
  if (!call.flag("training_mode")) {
    if (call.node.outputs.size() > 1) throw Unspecified("training statistics are open without training_mode");
    if (call.native) {
      const at::Tensor scale = parameter(1) / (parameter(4) + call.real("epsilon")).sqrt();
      return at::addcmul(parameter(2) - parameter(3) * scale, call[0], scale);
    }
    const at::Tensor deviation = sum.factor(call[0]) - parameter(3);
    // The default is written as 1e-5, and stored as the nearest float32.
    const bool as_written = precision == Type::float64 && !call.node.attributes.contains("epsilon") &&
                            call.noise.second_reading();
    const double epsilon = as_written ? 1e-5 : call.real("epsilon");
    return sum.result(deviation / (parameter(4) + epsilon).sqrt() * parameter(1) + parameter(2));
  }
  Shape axes = all_axes(call[0].dim());
  std::erase(axes, 1);
  const auto [y, mean, variance] = standardize(call, call[0], axes, precision);
  const double momentum = call.real("momentum");
  const auto running = [&](std::size_t index, const at::Tensor& current) {
    return (parameter(index) * momentum + sum.result(current) * (1 - momentum)).flatten();
  };
  return std::vector{sum.result(y * parameter(1) + parameter(2)), running(3, mean), running(4, variance)};
}

void draw_epsilon(Draft& draft) { draft.maybe("epsilon", draft.random.one_of({1e-6, 1e-3, 0.1})); }

void draw_batch_normalization(Draft& draft) {
  const Shape shape = draft.subject(2);
  const bool spatial = !draft.has("spatial") || draft.flag("spatial");
  const Shape parameters = spatial ? Shape{shape[1]} : Shape(shape.begin() + 1, shape.end());
  for (const Domain domain : {Domain::any, Domain::any, Domain::any, Domain::positive})
    draft.operand(parameters, domain);
  draw_epsilon(draft);
  if (draft.random.chance(0.2) && draft.flag("training_mode")) {
    draft.maybe("momentum", 0.5);
    draft.outputs(3);
  }
}

/// GroupNormalization, and InstanceNormalization as the case of one channel in each group.
Results group_normalization(const Call& call) {
  const at::Tensor& x = call[0];
  require(x.dim() >= (call.find_attribute("num_groups") ? 2 : 3), "the input has too few axes");
  if (x.numel() == 0 && x.size(0) > 0) throw Unspecified("the mean of nothing is open");
  const std::int64_t groups = call.integer_or("num_groups", x.size(1));
  require(groups > 0 && x.size(1) % groups == 0, "num_groups does not divide the channels");
  const at::Tensor grouped =
      x.reshape({x.size(0), groups, c10::multiply_integers(x.sizes().slice(1)) / groups});
  const at::Tensor y = standardize(call, grouped, {2}, stashed_precision(call)).y.reshape(x.sizes());
  const Summation sum(call, 1);
  return sum.result(y * sum.factor(per_channel(call, 1)) + sum.factor(per_channel(call, 2)));
}

void draw_channel_normalization(Draft& draft) {
  const Shape shape = draft.filled_subject(3);
  draft.operand({shape[1]});
  draft.operand({shape[1]});
  draw_epsilon(draft);
  const std::int64_t groups = draft.random.one_of<std::int64_t>({1, 2, 3, shape[1]});
  draft.set("num_groups", shape[1] % groups == 0 ? groups : 1);
}

Results layer_normalization(const Call& call) {
  const Type stash = type_from_onnx(call.integer("stash_type"));
  const Shape axes = all_axes(call[0].dim(), call.axis(call[0].dim()));
  const at::IntArrayRef sizes = call[0].sizes().slice(call.axis(call[0].dim()));
  if (call.native && !call.wants(1) && !call.wants(2) && call.has(2) && call[1].sizes() == sizes &&
      call[2].sizes() == sizes)
    return at::layer_norm(call[0], sizes, call[1], call[2], call.real("epsilon"));
  auto [y, mean, variance] = standardize(call, call[0], axes, stashed_precision(call));
  const Summation sum(call, 1);
  for (std::size_t index = 1; call.has(index); ++index) {
    require(broadcasts_into(call[index].sizes(), y.sizes()), "Scale and B must broadcast to X");
    y = index == 1 ? y * sum.factor(call[1]) : y + sum.term(call[2]);
  }
  const at::Tensor inverse = Summation(call, 1, stash).result((variance + call.real("epsilon")).rsqrt());
  return {Tensor{call.type(), sum.result(y)}, Tensor{stash, mean}, Tensor{stash, inverse}};
}

void check_rms_normalization(const Call& call) {
  const at::IntArrayRef normalized = call[0].sizes().slice(call.axis(call[0].dim()));
  if (checked_size(normalized) == 0) throw Unspecified("the mean of nothing is open");
  require(broadcasts_into(call[1].sizes(), call[0].sizes()), "scale must broadcast to X");
  // ONNX's own function body is ill-typed for these, so a target without such a kernel cannot run them.
  if (call.type(0) != call.type(1)) call.noise.allow_refusal();
}

void draw_layer_normalization(Draft& draft) {
  const Shape shape = draft.subject(1);
  const Shape normalized(shape.begin() + draft.axis(std::ssize(shape)), shape.end());
  if (checked_size(normalized) == 0) throw Misfit("empty");
  for (int count = draft.has("B") && draft.random.chance(0.6) ? 2 : 1; count > 0; --count) {
    if (draft.random.chance(0.75)) {
      draft.operand(normalized);
    } else {
      draft.broadcast_into(draft.has("B") ? shape : normalized);
    }
  }
  draw_epsilon(draft);
  if (draft.random.chance(0.2)) draft.outputs(draft.schema.outputs.size());
}

void draw_mean_variance_normalization(Draft& draft) {
  const std::int64_t rank = std::ssize(draft.filled_subject(1));
  // ONNX's shape inference fails on this operator when the attribute is left at its default.
  draft.set("axes", draft.spelled(draft.some_axes(rank), rank));
  draft.maybe("epsilon", draft.random.one_of({1e-5, 0.5}));
}

Results lp_normalization(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  const std::int64_t p = call.integer("p");
  require(p == 1 || p == 2, "p must be 1 or 2");
  const Summation sum(call, call[0].size(axis));
  const at::Tensor x = sum.factor(call[0]);
  const at::Tensor norm = p == 1 ? x.abs().sum(axis, true) : x.square().sum(axis, true).sqrt();
  return sum.result(x / at::where(norm == 0, 1, norm));
}

void draw_lp_normalization(Draft& draft) {
  draw_along_axis(draft);
  draft.maybe("p", 1);
}

Results lrn(const Call& call) {
  const std::int64_t size = call.integer("size");
  require(call[0].dim() >= 3 && size > 0, "the input needs a spatial axis, and size must be positive");
  call.reserve({size});
  if (call[0].numel() == 0) return call[0];
  const Summation sum(call, size);
  const at::Tensor x = sum.factor(call[0]);
  const at::Tensor squares = pad_last_axes(x.square().movedim(1, -1), {(size - 1) / 2}, {size / 2}, 0);
  at::Tensor totals = squares.unfold(-1, size, 1).sum(-1);
  // A sliding sum keeps the rounding error of the channels that it has passed.
  const double weight = call.real("alpha") / static_cast<double>(size);
  if (call.noise.active()) {
    const at::Tensor error =
        Summation(call, size + x.size(1)).relative_error() * std::get<0>(totals.cummax(-1));
    const at::Tensor may_vanish = 2 * std::abs(weight) * error > (call.real("bias") + weight * totals).abs();
    totals = nan_where(may_vanish, call.noise.absolute(totals, error));
  }
  const at::Tensor scale = call.real("bias") + weight * totals.movedim(-1, 1);
  return sum.result(x * call.noise.used(scale.pow(-call.real("beta")), call.type()));
}

void draw_lrn(Draft& draft) {
  draft.filled_subject(3);
  draft.set("size", draft.random.one_of({1, 2, 3, 3, 3, 5, 5}));
  draft.maybe("alpha", draft.random.one_of({0.01, 0.5, 2.0}));
  draft.maybe("beta", draft.random.one_of({0.5, 1.0, 2.0}));
  draft.maybe("bias", draft.random.one_of({0.5, 2.0}));
}

}  // namespace

Operators normalization_operators() {
  using enum Rounding;
  return {
      {"Softmax", own, softmax, draw_along_axis, "Softmax", 1.5},
      {"LogSoftmax", own, softmax, draw_along_axis, "Softmax"},
      {"Hardmax", own, hardmax, draw_along_axis, "", 0.5},
      {"BatchNormalization", own, batch_normalization, draw_batch_normalization, "", 2},
      {"InstanceNormalization", own, group_normalization, draw_channel_normalization},
      {"GroupNormalization", own, group_normalization, draw_channel_normalization, "", 0.3},
      {"LayerNormalization", own, layer_normalization, draw_layer_normalization, "", 1.5},
      with_check("RMSNormalization", check_rms_normalization, draw_layer_normalization, "", 0.7),
      {"MeanVarianceNormalization", own, nullptr, draw_mean_variance_normalization, "", 0.4},
      {"LpNormalization", own, lp_normalization, draw_lp_normalization},
      {"LRN", own, lrn, draw_lrn},
  };
}

}  // namespace jostle
