// Padding and cropping.
#include "ops/families/families.hpp"
#include "ops/window.hpp"

namespace jostle {
namespace {

/// The element that `position`, which may lie outside an axis of `length`, is copied from.
std::int64_t source_of(std::int64_t position, std::int64_t length, std::string_view mode) {
  if (mode == "edge" || length == 1) return std::clamp<std::int64_t>(position, 0, length - 1);
  const std::int64_t period = mode == "wrap" ? length : 2 * (length - 1);
  const std::int64_t phase = (position % period + period) % period;
  return phase < length ? phase : period - phase;
}

at::Tensor pad_with_constant(const Call& call, const Shape& shape, const Shape& begin, const Shape& end) {
  at::Tensor fill = at::zeros({}, call[0].options());
  if (call.find_attribute("value")) fill = make_scalar(call.type(), call.real("value")).data;
  if (call.has(2)) fill = call[2].reshape({});
  if (checked_size(shape) == 0) return at::empty(shape, call[0].options());
  if (call.native && is_float(call.type())) return pad_last_axes(call[0], begin, end, fill.item());
  const at::Tensor inside = pad_last_axes(at::ones_like(call[0], at::kBool), begin, end, false);
  return at::where(inside, pad_last_axes(call[0], begin, end, 0), fill);
}

Results pad(const Call& call) {
  const std::string& mode = call.text("mode");
  require(mode == "constant" || mode == "reflect" || mode == "edge" ||
              (mode == "wrap" && call.schema.version >= 19),
          "unknown mode");
  require(!call.has(2) || call[2].numel() == 1, "constant_value must be a scalar");
  if (call.has(2) && call[2].dim() > 1) call.noise.allow_refusal();
  const std::int64_t rank = call[0].dim();
  const Shape axes = front_axes(call.list("axes").value_or(all_axes(rank)), rank);
  const Shape pads = call.required_list("pads");
  require(pads.size() == 2 * axes.size(), "pads must have two entries for each axis");
  Shape shape = call.operand(0).shape();
  Shape begin(rank, 0);
  Shape end(rank, 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t before = begin[axes[i]] = std::clamp(pads[i], -2 * max_elements, 2 * max_elements);
    const std::int64_t after = end[axes[i]] =
        std::clamp(pads[i + axes.size()], -2 * max_elements, 2 * max_elements);
    const std::int64_t kept =
        shape[axes[i]] + std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0);
    if (kept < 0) throw Unspecified("pads remove more than the axis holds");
    if (mode != "constant" && std::max(before, after) > 0) {
      require(kept > 0, "an empty axis has nothing to pad with");
      if (mode != "edge" && kept < shape[axes[i]])
        throw Unspecified("the order of cropping and padding is open");
    }
    shape[axes[i]] += before + after;
  }
  call.reserve(shape);
  if (mode == "constant") return pad_with_constant(call, shape, begin, end);

  at::Tensor y = call[0];
  for (const std::int64_t axis : axes) {
    Shape sources(shape[axis]);
    for (std::int64_t i = 0; i < shape[axis]; ++i)
      sources[i] = source_of(i - begin[axis], y.size(axis), mode);
    y = y.index_select(axis, integer_list(sources));
  }
  return y;
}

void draw_pad(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draft.subject(1);
  const std::int64_t rank = std::ssize(shape);
  std::vector<std::string> modes{"constant", "reflect", "edge"};
  if (draft.schema.version >= 19) modes.emplace_back("wrap");
  const std::string mode = draft.choice("mode", modes);
  const bool names_axes = draft.has("axes") && random.chance(0.4);
  const bool spatial_only = rank > 2 && random.chance(0.5);
  const bool crops = random.chance(0.2);
  const bool reaches_far = random.chance(0.1);
  const Shape axes = names_axes ? draft.some_axes(rank) : all_axes(rank);
  Shape pads(2 * axes.size(), 0);
  for (std::size_t i = 0; i < pads.size(); ++i) {
    const std::int64_t axis = axes[i % axes.size()];
    if ((spatial_only && axis < 2) || random.chance(0.35)) continue;
    const std::int64_t usual = mode == "reflect" ? std::clamp<std::int64_t>(shape[axis] - 1, 0, 3) : 3;
    pads[i] = random.between(crops ? -shape[axis] / 2 : 0, reaches_far ? shape[axis] + 1 : usual);
  }
  draft.list("pads", pads);
  draft.maybe("value", random.one_of({0.0, 1.0, -2.5}));
  if (draft.has("constant_value") && random.chance(0.5)) draft.operand({});
  if (!names_axes) return;
  draft.bind(3, Type::int64);  // the schema also allows int32, which ONNX's shape inference rejects
  draft.list("axes", draft.spelled(axes, rank));
}

/// The function body would broadcast a single size.
void check_center_crop_pad(const Call& call) {
  const Attribute* axes = call.find_attribute("axes");
  const std::int64_t count = axes != nullptr ? std::ssize(std::get<Shape>(*axes)) : call[0].dim();
  require(call[1].dim() == 1 && call[1].numel() == count, "shape must have one size for each axis");
}

void draw_center_crop_pad(Draft& draft) {
  const Shape shape = draft.filled_subject(1);
  const bool names_axes = draft.random.chance(0.5);
  const Shape axes = names_axes ? draft.some_axes(std::ssize(shape)) : all_axes(std::ssize(shape));
  Shape sizes;
  for (const std::int64_t axis : axes)
    sizes.push_back(std::max<std::int64_t>(shape[axis] + draft.random.between(-2, 2), 1));
  draft.list("shape", sizes);
  if (names_axes) draft.set("axes", draft.spelled(axes, std::ssize(shape)));
}

}  // namespace

Operators padding_operators() {
  return {
      {"Pad", Rounding::moved, pad, draw_pad, "Pad", 2.5},
      with_check("CenterCropPad", check_center_crop_pad, draw_center_crop_pad, "Pad", 0.3),
  };
}

}  // namespace jostle
