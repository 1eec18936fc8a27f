// Experimental operators that ONNX has withdrawn. Old models have them, and ONNX Runtime still runs them.
#include "ops/compose.hpp"
#include "ops/families/families.hpp"
#include "ops/heads.hpp"

namespace jostle {
namespace {

/// `x` times the attribute `name`.
Tensor times_attribute(const Call& call, const Tensor& x, std::string_view name) {
  return {x.type, FusedSteps(call, x.type).rounded(x.data * call.real(name))};
}

Results withdrawn_thresholded_relu(const Call& call) {
  return apply(call, "ThresholdedRelu", {call.operand(0)}, {{"alpha", call.real("alpha")}});
}

/// alpha f(beta x)
Tensor stretched(const Call& call, const std::string& function) {
  return times_attribute(call, apply(call, function, {times_attribute(call, call.operand(0), "beta")}),
                         "alpha");
}

Results withdrawn_affine(const Call& call) {
  return times_attribute(call, call.operand(0), "alpha").data + call.real("beta");
}

Results image_scaler(const Call& call) {
  const auto& bias = call.attribute<std::vector<double>>("bias");
  require(call[0].dim() == 4 && call[0].size(1) == std::ssize(bias),
          "bias must have one entry for each channel");
  return times_attribute(call, call.operand(0), "scale").data +
         along_axis(real_list(bias), 1, 4).to(call[0].options());
}

Results withdrawn_mean_variance_normalization(const Call& call) {
  require(call[0].dim() == 4, "the input must have rank 4");
  if (call[0].size(0) != 1) throw Unspecified("the images of a batch may share their statistics or not");
  // Kernels add a tiny number to the deviation, to the variance, or to neither.
  const Attributes attributes{{"axis", call.flag("across_channels") ? 1 : 2},
                              {"epsilon", call.noise.second_reading() ? 1e-9 : 0.0}};
  const std::vector<Tensor> normalized =
      apply_all(call, "LayerNormalization",
                {call.operand(0), {call.type(), at::ones({1}, call[0].options())}}, attributes, 2);
  return call.flag("normalize_variance") ? normalized[0].data : call[0] - normalized[1].data;
}

}  // namespace

Operators withdrawn_operators() {
  using enum Rounding;
  return {
      {"onnxruntime.ThresholdedRelu", own, withdrawn_thresholded_relu},
      {"onnxruntime.ScaledTanh", own, [](const Call& call) { return stretched(call, "Tanh"); }},
      {"onnxruntime.ParametricSoftplus", own, [](const Call& call) { return stretched(call, "Softplus"); }},
      {"onnxruntime.Affine", basic, withdrawn_affine},
      {"onnxruntime.Scale", own,
       [](const Call& call) { return times_attribute(call, call.operand(0), "scale"); }},
      {"onnxruntime.ImageScaler", basic, image_scaler},
      {"onnxruntime.MeanVarianceNormalization", basic, withdrawn_mean_variance_normalization},
  };
}

}  // namespace jostle
