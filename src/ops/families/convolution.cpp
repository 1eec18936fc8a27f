// Convolution and its transpose.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/window.hpp"

namespace jostle {
namespace {

Shape kernel_of(const Call& call) {
  require(call[0].dim() >= 3 && call[1].dim() == call[0].dim(), "X and W must have one rank, of 3 or more");
  if (call[0].dim() > 5) throw Unsupported("the reference lacks convolution over more than three axes");
  if (call[1].numel() == 0) throw Unspecified("the weights are empty");
  const Shape kernel = call[1].sizes().slice(2).vec();
  require(call.list("kernel_shape").value_or(kernel) == kernel, "kernel_shape does not match W");
  require(call.integer("group") > 0 && call[1].size(0) % call.integer("group") == 0,
          "group does not divide W");
  return kernel;
}

at::Tensor convolve(const Call& call, const at::Tensor& x, const at::Tensor& weights, const Window& window,
                    bool transposed) {
  const Shape none(window.size(), 0);
  return at::convolution(x, weights, {}, column(window, &WindowAxis::stride), none,
                         column(window, &WindowAxis::dilation), transposed, none, call.integer("group"));
}

at::Tensor with_bias(const Call& call, const Summation& sum, const at::Tensor& y) {
  if (!call.has(2)) return sum.result(y);
  require(call[2].sizes().equals({y.size(1)}), "B must have one entry for each output channel");
  return sum.result(y + along_axis(sum.factor(call[2]), 1, y.dim()));
}

void reserve_output(const Call& call, std::int64_t channels, const Window& window) {
  Shape shape = column(window, &WindowAxis::output);
  shape.insert(shape.begin(), {call[0].size(0), channels});
  call.reserve(shape);
}

Results conv(const Call& call) {
  const Window window = sliding_window(call, kernel_of(call));
  require(call[0].size(1) == call[1].size(1) * call.integer("group"), "the channels of X and W differ");
  reserve_output(call, call[1].size(0), window);
  const Summation sum(call, call[1].numel() / call[1].size(0));
  const at::Tensor padded = pad_last_axes(sum.factor(call[0]), column(window, &WindowAxis::pad_begin),
                                          column(window, &WindowAxis::pad_end), 0);
  return with_bias(call, sum, convolve(call, padded, sum.factor(call[1]), window, false));
}

Results conv_transpose(const Call& call) {
  Window window = read_window(call, kernel_of(call));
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
      if (total < (auto_pad.starts_with("SAME") ? 0 : -1))
        throw Unspecified("the output needs negative padding");
      const std::int64_t half = total < 0 ? total : total / 2;
      axis.pad_begin = auto_pad == "SAME_UPPER" ? half : total - half;
      axis.pad_end = total - axis.pad_begin;
    }
    require(axis.output > axis.pad_begin + axis.pad_end, "pads leave no output");
    begin.push_back(-axis.pad_begin);
    end.push_back(extra[i] - axis.pad_end);
  }
  reserve_output(call, call[1].size(1) * call.integer("group"), window);
  const Summation sum(call, call[1].numel() / call[1].size(1));
  const at::Tensor full = convolve(call, sum.factor(call[0]), sum.factor(call[1]), window, true);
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
  // An empty batch is the only empty input whose meaning is clear.
  const Shape shape = draft.subject(3, 5);
  if (std::find(shape.begin() + 1, shape.end(), 0) != shape.end()) throw Misfit("empty");
  const Window window =
      draw_window(draft, shape, transposed ? WindowUse::transposed : WindowUse::convolution);
  std::int64_t groups = draft.random.one_of<std::int64_t>({1, 1, 1, 2, 3, shape[1]});
  if (shape[1] % groups != 0) groups = 1;
  if (groups > 1) draft.set("group", groups);
  const std::int64_t filters =
      groups > 1 ? draft.random.between(1, 2) : draft.random.one_of({1, 2, 3, 4, 8, 16});

  Shape weights = column(window, &WindowAxis::kernel);
  draft.maybe("kernel_shape", weights);
  weights.insert(weights.begin(),
                 {transposed ? shape[1] : filters * groups, transposed ? filters : shape[1] / groups});
  draft.operand(weights);
  if (draft.random.chance(0.5)) draft.operand({filters * groups});
  if (transposed) draw_transposed_sizes(draft, window);
}

}  // namespace

Operators convolution_operators() {
  return {
      {"Conv", Rounding::own, conv, draw_conv, "", 5},
      {"ConvTranspose", Rounding::own, conv_transpose, draw_conv, "", 2},
  };
}

}  // namespace jostle
