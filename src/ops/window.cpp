#include "ops/window.hpp"

namespace jostle {
namespace {

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

void pad_to_same_size(WindowAxis& axis, bool extra_at_end) {
  axis.output = divide_up(axis.input, axis.stride);
  const std::int64_t needed = (axis.output - 1) * axis.stride + axis.extent() - axis.input;
  if (needed < -1) throw Unspecified("auto_pad asks for negative padding");
  const std::int64_t total = std::max<std::int64_t>(needed, 0);
  axis.pad_begin = extra_at_end ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

}  // namespace

Window read_window(const Call& call, const Shape& kernel, std::optional<Shape> image) {
  const std::size_t rank = kernel.size();
  if (!image) image = call[0].dim() > 2 ? call[0].sizes().slice(2).vec() : Shape();
  require(rank > 0 && image->size() == rank, "the kernel's rank does not suit the input's");
  const Shape strides = call.list("strides").value_or(Shape(rank, 1));
  const Shape dilations = call.list("dilations").value_or(Shape(rank, 1));
  const Shape pads = call.list("pads").value_or(Shape(2 * rank, 0));
  require(strides.size() == rank && dilations.size() == rank && pads.size() == 2 * rank,
          "strides, dilations or pads have the wrong length");
  require(call.text_or("auto_pad", "NOTSET") == "NOTSET" || std::ranges::count(pads, 0) == std::ssize(pads),
          "pads cannot be given with auto_pad");
  // Not even zeros may be, by the text, but exporters write them.
  if (call.text_or("auto_pad", "NOTSET") != "NOTSET" && call.list("pads")) call.noise.allow_refusal();
  Window window;
  for (std::size_t i = 0; i < rank; ++i) {
    require(kernel[i] > 0 && strides[i] > 0 && dilations[i] > 0,
            "kernel, strides and dilations must be positive");
    require(pads[i] >= 0 && pads[i + rank] >= 0, "pads must not be negative");
    checked_size({kernel[i], dilations[i]});
    checked_size({std::max({strides[i], pads[i], pads[i + rank]})});
    window.push_back({(*image)[i], kernel[i], strides[i], dilations[i], pads[i], pads[i + rank]});
  }
  return window;
}

Window sliding_window(const Call& call, const Shape& kernel) {
  const std::string auto_pad = call.text_or("auto_pad", "NOTSET");
  const bool same = auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER";
  require(same || auto_pad == "NOTSET" || auto_pad == "VALID", "unknown auto_pad");
  Window window = read_window(call, kernel);
  Shape padded{call[0].size(0), call[0].size(1)};
  for (WindowAxis& axis : window) {
    if (axis.input == 0) throw Unspecified("a window slides over an empty axis");
    if (same) pad_to_same_size(axis, auto_pad == "SAME_UPPER");
    padded.push_back(axis.input + axis.pad_begin + axis.pad_end);
    const std::int64_t room = padded.back() - axis.extent();
    if (room < 0) throw Unspecified("the window is larger than the padded input");
    if (auto_pad == "VALID" && call.flag("ceil_mode") && room % axis.stride != 0) {
      throw Unspecified("the text and shape inference disagree on ceil_mode with auto_pad");
    }
    const bool round_up = auto_pad == "NOTSET" && call.flag("ceil_mode");
    axis.output = (round_up ? divide_up(room, axis.stride) : room / axis.stride) + 1;
    if (round_up && (axis.output - 1) * axis.stride >= axis.input + axis.pad_begin) {
      if (call.schema.version < 22) throw Unspecified("the last window starts in the padding");
      --axis.output;
    }
  }
  call.reserve(padded);
  return window;
}

Shape column(const Window& window, std::int64_t WindowAxis::* member) {
  return map_to_vector(window, [&](const WindowAxis& axis) { return axis.*member; });
}

at::Tensor pad_last_axes(const at::Tensor& x, const Shape& begin, const Shape& end, const at::Scalar& fill) {
  Shape last_axis_first;
  for (std::size_t i = begin.size(); i-- > 0;)
    last_axis_first.insert(last_axis_first.end(), {begin[i], end[i]});
  if (std::ranges::count(last_axis_first, 0) == std::ssize(last_axis_first)) return x;
  return at::constant_pad_nd(x, last_axis_first, fill);
}

at::Tensor unfolded(at::Tensor x, const Window& window) {
  for (const WindowAxis& axis : window)
    x = x.unfold(-std::ssize(window), axis.extent(), axis.stride).slice(-1, 0, std::nullopt, axis.dilation);
  return x;
}

bool is_symmetric(const Window& window) {
  return column(window, &WindowAxis::pad_begin) == column(window, &WindowAxis::pad_end);
}

Window draw_window(Draft& draft, const Shape& shape, WindowUse use) {
  Random& random = draft.random;
  const bool automatic = draft.has("auto_pad") && random.chance(0.25);
  const bool padded = !automatic && random.chance(0.55);
  const bool strided = random.chance(0.5);
  const bool dilated = draft.has("dilations") && random.chance(0.3);
  Window window;
  for (std::size_t i = 2; i < shape.size(); ++i) {
    WindowAxis axis{.input = shape[i], .kernel = random.one_of({1, 2, 2, 3, 3, 3, 4, 5})};
    axis.stride = strided ? random.between(1, 3) : 1;
    axis.dilation = dilated ? random.between(1, 3) : 1;
    const auto pad = [&] {
      // A pooling window that holds only padding has no defined result.
      return padded ? random.between(0, use == WindowUse::convolution ? axis.kernel : axis.kernel - 1) : 0;
    };
    axis.pad_begin = pad();
    axis.pad_end = random.chance(0.5) ? axis.pad_begin : pad();
    while (use != WindowUse::transposed && axis.extent() > axis.input + axis.pad_begin + axis.pad_end) {
      --axis.kernel;
      if (use == WindowUse::convolution) continue;
      axis.pad_begin = std::min(axis.pad_begin, axis.kernel - 1);
      axis.pad_end = std::min(axis.pad_end, axis.kernel - 1);
    }
    axis.output = (axis.input + axis.pad_begin + axis.pad_end - axis.extent()) / axis.stride + 1;
    window.push_back(axis);
  }
  if (automatic) draft.set("auto_pad", random.one_of<std::string>({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  if (strided) draft.set("strides", column(window, &WindowAxis::stride));
  if (dilated) draft.set("dilations", column(window, &WindowAxis::dilation));
  if (padded) {
    Shape pads = column(window, &WindowAxis::pad_begin);
    for (const WindowAxis& axis : window) pads.push_back(axis.pad_end);
    draft.set("pads", pads);
  }
  return window;
}

}  // namespace jostle
