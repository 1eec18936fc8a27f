// Operators that cut tensors apart, join them, or keep a part.
#include <numeric>

#include "ops/families/families.hpp"

namespace jostle {
namespace {

Results concat(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  Shape shape = call.operand(0).shape();
  std::int64_t length = 0;
  std::vector<at::Tensor> parts;
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    require(call[i].dim() == call[0].dim(), "the operands differ in rank");
    shape[axis] = call[i].size(axis);
    require(call[i].sizes().equals(shape), "the operands differ off the axis");
    length += shape[axis];
    parts.push_back(call[i]);
  }
  shape[axis] = length;
  call.reserve(shape);
  return at::cat(parts, axis);
}

void draw_concat(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t axis = draft.axis(std::ssize(shape));
  for (int more = draft.random.one_of({0, 1, 1, 1, 1, 2, 3}); more > 0; --more) {
    Shape other = shape;
    if (draft.random.chance(0.5)) other[axis] = draft.random.chance(0.1) ? 0 : draft.size();
    draft.operand(other);
  }
}

Results split_along_axis(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  const std::int64_t length = call[0].size(axis);
  const std::int64_t parts = std::ssize(call.node.outputs);
  Shape sizes(parts, (length + parts - 1) / parts);
  if (const std::optional<Shape> given = call.list("split")) {
    require(!call.find_attribute("num_outputs"), "split and num_outputs exclude each other");
    sizes = *given;
  } else if (call.schema.version >= 18) {
    require(call.integer("num_outputs") == parts, "num_outputs is not the number of outputs");
    sizes.back() = length - sizes.front() * (parts - 1);
    if (sizes.back() <= 0 && parts > 1) throw Unspecified("nothing is left for the last chunk");
  }
  const auto within = [&](std::int64_t size) { return size >= 0 && size <= length; };
  require(std::ssize(sizes) == parts && std::ranges::all_of(sizes, within) &&
              std::reduce(sizes.begin(), sizes.end()) == length,
          "the parts do not add up to the axis");
  return call[0].split_with_sizes(sizes, axis);
}

void draw_split(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t length = shape[draft.axis(std::ssize(shape))];
  const std::int64_t parts = std::min(draft.random.one_of<std::int64_t>({1, 2, 2, 2, 3, 4}), length + 1);
  draft.outputs(parts);
  if (draft.random.chance(0.4) && (length % parts == 0 || draft.has("num_outputs"))) {
    draft.set("num_outputs", parts);
    return;
  }
  Shape sizes(parts, length >= parts && draft.random.chance(0.9) ? 1 : 0);
  for (std::int64_t left = length - sizes[0] * parts; left > 0; --left) ++sizes[draft.random.bits() % parts];
  draft.list("split", sizes);
}

at::Tensor slice_axis(const at::Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t end,
                      std::int64_t step) {
  require(step != 0, "a step is 0");
  const std::int64_t length = x.size(axis);
  if (length == 0) return x;
  if (start < 0) start += length;
  if (end < 0) end += length;
  step = std::clamp(step, -length, length);
  if (step > 0)
    return x.slice(axis, std::clamp<std::int64_t>(start, 0, length), std::clamp<std::int64_t>(end, 0, length),
                   step);
  start = std::clamp<std::int64_t>(start, 0, length - 1);
  end = std::clamp<std::int64_t>(end, -1, length - 1);
  return x.flip(axis).slice(axis, length - 1 - start, length - 1 - end, -step);
}

Results slice(const Call& call) {
  const Shape starts = call.required_list("starts");
  const Shape ends = call.required_list("ends");
  const Shape axes = front_axes(call.list("axes").value_or(all_axes(std::ssize(starts))), call[0].dim());
  const Shape steps = call.list("steps").value_or(Shape(starts.size(), 1));
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "starts, ends, axes and steps differ in length");
  at::Tensor y = call[0];
  for (std::size_t i = 0; i < axes.size(); ++i) y = slice_axis(y, axes[i], starts[i], ends[i], steps[i]);
  return y;
}

void draw_slice(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draft.subject(1);
  const bool names_axes = random.chance(0.8);
  const bool has_steps = draft.has("steps") && random.chance(0.6);
  const Shape axes = names_axes ? draft.some_axes(std::ssize(shape)) : all_axes(std::ssize(shape));
  const Type index_type = draft.has("steps") ? draft.next_type() : Type::int64;
  const auto highest = static_cast<std::int64_t>(max_integer(index_type));
  Shape starts;
  Shape ends;
  Shape steps;
  for (const std::int64_t axis : axes) {
    const std::int64_t length = shape[axis];
    const std::int64_t step = has_steps ? random.one_of({1, 1, 2, 3, -1, -1, -2, -3}) : 1;
    const std::int64_t first = random.between(0, std::max<std::int64_t>(length / 2 - 1, 0));
    const std::int64_t last = random.between(length / 2, std::max<std::int64_t>(length - 1, 0));
    const auto bound = [&](std::int64_t position, bool towards_end) {
      const std::int64_t far =
          random.one_of({highest, highest, length + 3, std::min<std::int64_t>(highest, INT32_MAX)});
      if (random.chance(0.02)) return towards_end ? -far - 1 : far;
      if (position < 0 || random.chance(0.25)) return towards_end ? far : -far - 1;
      return position < length && random.chance(0.3) ? position - length : position;
    };
    starts.push_back(step > 0 ? bound(first, false) : bound(last, true));
    ends.push_back(step > 0 ? bound(last + 1, true) : bound(first - 1, false));
    steps.push_back(random.chance(0.02) ? (step > 0 ? highest : -highest) : step);
  }
  draft.list("starts", starts);
  draft.list("ends", ends);
  if (names_axes) draft.list("axes", draft.spelled(axes, std::ssize(shape)));
  if (has_steps) draft.list("steps", steps);
}

Results trilu(const Call& call) {
  require(call[0].dim() >= 2, "the input must have rank 2 or more");
  const std::int64_t diagonal = call.has(1) ? std::clamp(call.scalar(1), -max_elements, max_elements) : 0;
  return call.flag("upper") ? call[0].triu(diagonal) : call[0].tril(diagonal);
}

void draw_trilu(Draft& draft) {
  const Shape shape = draft.subject(2);
  draft.flag("upper");
  if (draft.random.chance(0.7)) {
    draft.scalar(static_cast<double>(draft.random.between(-shape[shape.size() - 2] - 1, shape.back() + 1)));
  }
}

Results reverse_sequence(const Call& call) {
  const std::int64_t time = call.integer("time_axis");
  const std::int64_t batch = call.integer("batch_axis");
  const std::int64_t rank = call[0].dim();
  require(rank >= 2 && time + batch == 1 && time * batch == 0, "time_axis and batch_axis must be 0 and 1");
  require(call[1].sizes().equals({call[0].size(batch)}),
          "sequence_lens must have one entry for each sequence");
  require(!any_set((call[1] < 0) | (call[1] > call[0].size(time))), "a sequence length is out of range");
  const at::Tensor steps = along_axis(at::arange(call[0].size(time)), time, rank);
  const at::Tensor lengths = along_axis(call[1], batch, rank);
  return call[0].gather(time, at::where(steps < lengths, lengths - 1 - steps, steps).expand(call[0].sizes()));
}

void draw_reverse_sequence(Draft& draft) {
  const Shape shape = draft.subject(2);
  const std::int64_t time = draft.random.between(0, 1);
  if (time == 1) {
    draft.set("time_axis", 1);
    draft.set("batch_axis", 0);
  }
  Shape lengths(shape[1 - time]);
  for (std::int64_t& length : lengths)
    length = draft.random.between(std::min<std::int64_t>(shape[time], 1), shape[time]);
  draft.list("sequence_lens", lengths);
}

Results compress(const Call& call) {
  require(call[0].dim() >= 1 && call[1].dim() == 1,
          "the input needs rank 1 or more, and the condition rank 1");
  const bool flat = call.find_attribute("axis") == nullptr;
  const at::Tensor x = flat ? call[0].flatten() : call[0];
  const std::int64_t axis = flat ? 0 : call.axis(x.dim());
  if (call[1].numel() > x.size(axis)) throw Unspecified("the condition is longer than the axis");
  return x.index_select(axis, call[1].nonzero().flatten());
}

void draw_compress(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t length =
      draft.random.chance(0.3) ? checked_size(shape) : shape[draft.axis(std::ssize(shape))];
  draft.operand({draft.random.chance(0.3) ? draft.random.between(length / 2, length) : length});
}

}  // namespace

Operators slicing_operators() {
  using enum Rounding;
  return {
      {"Concat", moved, concat, draw_concat, "", 2},
      {"Split", moved, split_along_axis, draw_split},
      {"Slice", moved, slice, draw_slice, "", 2},
      {"Trilu", moved, trilu, draw_trilu},
      {"ReverseSequence", moved, reverse_sequence, draw_reverse_sequence, "", 0.5},
      {"Compress", moved, compress, draw_compress, "", 0.5},
  };
}

}  // namespace jostle
