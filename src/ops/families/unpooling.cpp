// Operators that put the contents of windows back into an image.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/window.hpp"

namespace jostle {
namespace {

Results col2im(const Call& call) {
  const Shape image = call.required_list("image_shape");
  const Window window = read_window(call, call.required_list("block_shape"), image);
  if (window.size() < 2) throw Unspecified("image_shape is said to have two sizes or more");
  Shape padded;
  for (const WindowAxis& axis : window) {
    require(axis.input > 0 && axis.input <= max_elements, "image_shape is out of range");
    require(padded.emplace_back(axis.input + axis.pad_begin + axis.pad_end) >= axis.extent(),
            "a block is larger than the image");
  }
  const std::int64_t pixels = checked_size(padded, call.element_limit);
  // Where each element of each block lies in the padded image.
  const at::Tensor places = unfolded(at::arange(pixels).reshape(padded), window);
  const std::int64_t block = checked_size(column(window, &WindowAxis::kernel));
  const std::int64_t blocks = places.numel() / block;
  require(call[0].dim() == 3 && call[0].size(1) % block == 0 && call[0].size(2) == blocks,
          "the input does not hold these blocks");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  if (!is_float(call.type())) throw Unsupported("the reference lacks Col2Im on other than floats");

  padded.insert(padded.begin(), {call[0].size(0), call[0].size(1) / block});
  call.reserve(padded);
  const Summation sum(call, block);
  const at::Tensor y = at::zeros({padded[0] * padded[1], pixels}, at::kDouble)
                           .index_add(1, places.reshape({blocks, block}).t().flatten(),
                                      sum.term(call[0]).reshape({-1, block * blocks}));
  const auto cropped = [&](std::int64_t WindowAxis::* pad) {
    return map_to_vector(column(window, pad), std::negate());
  };
  return sum.result(
      pad_last_axes(y.reshape(padded), cropped(&WindowAxis::pad_begin), cropped(&WindowAxis::pad_end), 0));
}

void draw_col2im(Draft& draft) {
  draft.bind_subject(0);
  Shape image(draft.random.one_of({4, 4, 5}));
  for (std::int64_t& size : image) size = draft.random.between(1, 4);
  const Window window = draw_window(draft, image, WindowUse::convolution);
  const Shape block = column(window, &WindowAxis::kernel);
  draft.operand(
      {image[0], image[1] * checked_size(block), checked_size(column(window, &WindowAxis::output))});
  draft.list("image_shape", column(window, &WindowAxis::input));
  draft.list("block_shape", block);
}

std::int64_t unpooled_size(const WindowAxis& axis) {
  return (axis.input - 1) * axis.stride + axis.kernel - axis.pad_begin - axis.pad_end;
}

Results max_unpool(const Call& call) {
  require(call[1].sizes() == call[0].sizes(), "I must have the shape of X");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  const Window window = read_window(call, call.required_list("kernel_shape"));
  Shape shape = call[0].sizes().slice(0, 2).vec();
  std::ranges::transform(window, std::back_inserter(shape), unpooled_size);
  if (call.list("output_shape").value_or(shape) != shape)
    throw Unspecified("the indices may count in output_shape or in the usual shape");
  const std::int64_t size = checked_size(shape, call.element_limit);
  const at::Tensor places = call[1].flatten();
  require(!any_set((places < 0) | (places >= size)), "an index is out of range");
  if (any_set(places.bincount() > 1)) throw Unspecified("an index is repeated");
  return at::zeros({size}, at::kDouble).scatter(0, places, call[0].flatten()).reshape(shape);
}

void draw_max_unpool(Draft& draft) {
  const Shape shape = draft.filled_subject(3, 5);
  const Window window = draw_window(draft, shape, WindowUse::transposed);
  draft.set("kernel_shape", column(window, &WindowAxis::kernel));
  Shape output{shape[0], shape[1]};
  std::ranges::transform(window, std::back_inserter(output), unpooled_size);
  Shape places = draft.random.permutation(checked_size(output, 1 << 13));
  if (std::ssize(places) < checked_size(shape)) throw Misfit("the output is smaller");
  places.resize(checked_size(shape));
  draft.parameter(integer_list(places).reshape(shape));
  if (draft.random.chance(0.3)) draft.list("output_shape", output);
}

}  // namespace

Operators unpooling_operators() {
  return {
      {"Col2Im", Rounding::own, col2im, draw_col2im, "", 0.2},
      {"MaxUnpool", Rounding::moved, max_unpool, draw_max_unpool, "", 0.5},
  };
}

}  // namespace jostle
