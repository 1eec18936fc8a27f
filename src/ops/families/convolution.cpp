// Convolution, its transpose, and its deformable form.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/products.hpp"
#include "ops/readings.hpp"

namespace jostle {
namespace {

at::Tensor with_bias(const Call& call, const Summation& sum, const at::Tensor& y, std::size_t index = 2) {
  if (!call.has(index)) return sum.result(y);
  require(call[index].sizes().equals({y.size(1)}), "B must have one entry for each output channel");
  return sum.result(y + along_axis(sum.factor(call[index]), 1, y.dim()));
}

Results conv(const Call& call) {
  if (call.native) return convolve(call, call[0], call[1], call.has(2) ? call[2] : at::Tensor());
  kernel_of(call, call[1]);
  const Summation sum(call, call[1].numel() / call[1].size(0));
  return with_bias(call, sum, convolve(call, sum.factor(call[0]), sum.factor(call[1])));
}

Results conv_transpose(const Call& call) {
  Window window = read_window(call, kernel_of(call, call[1]));
  require(call[0].size(1) == call[1].size(0), "the channels of X and W differ");
  const Shape extra = call.list("output_padding").value_or(Shape(window.size(), 0));
  const std::optional<Shape> wanted = call.list("output_shape");
  require(extra.size() == window.size() && wanted.value_or(extra).size() == window.size(),
          "output_padding or output_shape has the wrong length");
  const std::string& auto_pad = call.text("auto_pad");
  Shape begin;
  Shape end;
  for (std::size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    if (axis.input == 0) throw Unspecified("a window slides over an empty axis");
    require(extra[i] >= 0 && extra[i] < std::max(axis.stride, axis.dilation),
            "output_padding is out of range");
    axis.output = axis.stride * (axis.input - 1) + extra[i] + axis.extent();
    if (wanted || auto_pad.starts_with("SAME")) {
      const std::int64_t total = axis.output - (wanted ? (*wanted)[i] : axis.input * axis.stride);
      if (total < (auto_pad.starts_with("SAME") || axis.stride == 1 ? 0 : -1))
        throw Unspecified("the output needs negative padding");
      const std::int64_t half = total < 0 ? total : total / 2;
      axis.pad_begin = auto_pad == "SAME_UPPER" ? half : total - half;
      axis.pad_end = total - axis.pad_begin;
      // Before opset 11, the equations put an odd padding's extra at the other end than `auto_pad`'s text.
      if (call.schema.version < 11 && total > 0 && takes_other_reading(call))
        std::swap(axis.pad_begin, axis.pad_end);
    }
    require(axis.output > axis.pad_begin + axis.pad_end, "pads leave no output");
    begin.push_back(-axis.pad_begin);
    end.push_back(extra[i] - axis.pad_end);
  }
  reserve_output(call, call[1].size(1) * call.integer("group"), window);
  const Summation sum(call, call[1].numel() / call[1].size(1));
  const Shape none(window.size(), 0);
  const at::Tensor full =
      at::convolution(sum.factor(call[0]), sum.factor(call[1]), {}, column(window, &WindowAxis::stride), none,
                      column(window, &WindowAxis::dilation), true, none, call.integer("group"));
  // Growing first, because the crop at the front may reach into what output_padding adds.
  Shape growth = end;
  for (std::int64_t& count : growth) count = std::max<std::int64_t>(count, 0);
  for (std::int64_t& count : end) count = std::min<std::int64_t>(count, 0);
  return with_bias(call, sum,
                   pad_last_axes(pad_last_axes(full, Shape(end.size(), 0), growth, 0), begin, end, 0));
}

void draw_transposed_sizes(Draft& draft, const Window& window) {
  Shape extra;
  Shape output;
  for (const WindowAxis& axis : window) {
    extra.push_back(draft.random.between(0, axis.stride - 1));
    const std::int64_t full = axis.stride * (axis.input - 1) + axis.extent();
    output.push_back(std::max(full - draft.random.between(0, 2), axis.input));
  }
  draft.maybe("output_padding", extra);
  if (draft.random.chance(0.2)) draft.set("output_shape", output);
}

void draw_conv(Draft& draft) {
  const bool transposed = draft.schema.op == "ConvTranspose";
  const Filters filters = draw_filters(draft, transposed);
  draft.operand(filters.weights);
  if (draft.random.chance(0.5)) draft.operand({filters.output_channels});
  if (transposed) draw_transposed_sizes(draft, filters.window);
}

Results deform_conv(const Call& call) {
  const Window window = sliding_window(call, kernel_of(call, call[1]));
  if (window.size() != 2) throw Unsupported("the reference lacks DeformConv over other than two axes");
  const at::Tensor& x = call[0];
  const std::int64_t groups = call.integer("group");
  const std::int64_t offset_groups = call.integer("offset_group");
  require(x.size(1) == call[1].size(1) * groups && offset_groups > 0 && x.size(1) % offset_groups == 0,
          "the channels do not match the groups");
  const std::int64_t batch = x.size(0);
  const std::int64_t taps = window[0].kernel * window[1].kernel;
  const std::int64_t places = window[0].output * window[1].output;
  require(call[2].sizes().equals({batch, offset_groups * taps * 2, window[0].output, window[1].output}) &&
              (!call.has(4) ||
               call[4].sizes().equals({batch, offset_groups * taps, window[0].output, window[1].output})),
          "offset or mask has the wrong shape");
  if (batch == 0 || any_set(~(call[2].abs() < 0x1p20)))
    throw Unspecified("the batch is empty, or an offset is NaN or too far out");
  if (any_set(~x.isfinite()))
    throw Unspecified("a pixel that is not finite may be read with a weight of zero");
  reserve_output(call, call[1].size(0), window);

  const Summation sum(call, 4 * call[1].numel() / call[1].size(0));
  const at::Tensor offsets = call[2].reshape(
      {batch * offset_groups, window[0].kernel, window[1].kernel, 2, window[0].output, window[1].output});
  const auto coordinate = [&](std::int64_t i) {
    const WindowAxis& axis = window[i];
    const at::Tensor pixel = offsets.select(3, i) +
                             along_axis(at::arange(axis.kernel) * axis.dilation, 1 + i, 5) +
                             along_axis(at::arange(axis.output) * axis.stride - axis.pad_begin, 3 + i, 5);
    return (2 * call.noise.absolute(sum.result(pixel), sum.relative_error()) + 1) /
               static_cast<double>(axis.input) -
           1;
  };
  const at::Tensor grid = at::stack({coordinate(1), coordinate(0)}, -1).reshape({-1, taps, places, 2});
  at::Tensor samples = at::grid_sampler(
      sum.factor(x).reshape({batch * offset_groups, -1, x.size(2), x.size(3)}), grid, 0, 0, false);
  if (call.has(4)) samples = samples * sum.factor(call[4]).reshape({-1, 1, taps, places});
  const at::Tensor y = sum.factor(call[1])
                           .reshape({groups, call[1].size(0) / groups, -1})
                           .matmul(samples.reshape({batch, groups, -1, places}));
  return with_bias(call, sum, y.reshape({batch, -1, window[0].output, window[1].output}), 3);
}

void draw_deform_conv(Draft& draft) {
  const Shape shape = draft.subject_shape(4, 4);
  const auto [window, weights, channels] = draw_filters(draft, false);
  const std::int64_t offset_groups = shape[1] % 2 == 0 && draft.maybe("offset_group", 2) ? 2 : 1;
  Shape mask{shape[0], offset_groups * weights[2] * weights[3], window[0].output, window[1].output};
  draft.operand(weights);
  draft.operand({mask[0], 2 * mask[1], mask[2], mask[3]},
                draft.random.chance(0.7) ? Domain::unit : Domain::any);
  draft.random.chance(0.5) ? draft.operand({channels}) : draft.omit();
  if (draft.random.chance(0.5)) draft.operand(mask);
}

}  // namespace

Operators convolution_operators() {
  return {
      {"Conv", Rounding::own, conv, draw_conv, "", 5},
      {"ConvTranspose", Rounding::own, conv_transpose, draw_conv, "", 2},
      {"DeformConv", Rounding::own, deform_conv, draw_deform_conv, "", 0.5},
  };
}

}  // namespace jostle
