// The sliding window of convolution and pooling.
#pragma once

#include "ops/call.hpp"
#include "ops/draft.hpp"

namespace jostle {

/// The window along one spatial axis.
struct WindowAxis {
  std::int64_t input, kernel, stride, dilation, pad_begin, pad_end;
  std::int64_t output = 0;

  std::int64_t extent() const { return (kernel - 1) * dilation + 1; }
};

using Window = std::vector<WindowAxis>;

/// The node's attributes as they are written: `auto_pad` is not applied. The `image` is by default the
/// spatial axes of the first operand.
Window read_window(const Call& call, const Shape& kernel, std::optional<Shape> image = {});

/// The same with `auto_pad` applied and the output sizes worked out.
Window sliding_window(const Call& call, const Shape& kernel);

/// One member of each axis, as ATen takes them.
Shape column(const Window& window, std::int64_t WindowAxis::* member);

/// `x` with `begin` and `end` elements of `fill` around its last axes. A negative count removes elements.
at::Tensor pad_last_axes(const at::Tensor& x, const Shape& begin, const Shape& end, const at::Scalar& fill);

/// `x` with its last axes replaced by the window's positions, and then one more axis for each of the
/// kernel's.
at::Tensor unfolded(at::Tensor x, const Window& window);

/// Whether each axis has the same padding at both ends, which is all that ATen's kernels take.
bool is_symmetric(const Window& window);

enum class WindowUse : std::uint8_t { pooling, convolution, transposed };

/// Draws strides, dilations and padding that suit an input of `shape`, and returns the window. Its
/// output sizes hold only without `auto_pad`.
Window draw_window(Draft& draft, const Shape& shape, WindowUse use);

}  // namespace jostle
