// Operators on boxes in an image.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"
#include "ops/readings.hpp"

namespace jostle {
namespace {

/// The weights with which `bins` equal parts of [begin, end) average the pixels of an axis, by sampling each
/// part at even steps and interpolating. One row for each part.
at::Tensor bin_weights(const Call& call, double begin, double end, std::int64_t bins, std::int64_t pixels) {
  const bool centred = call.text_or("coordinate_transformation_mode", "output_half_pixel") == "half_pixel";
  const double scale = call.real("spatial_scale");
  const double start = begin * scale - (centred ? 0.5 : 0);
  const double extent = centred ? (end - begin) * scale : std::max((end - begin) * scale, 1.0);
  const bool is_inside = end > begin && start >= -1 && start + extent <= static_cast<double>(pixels);
  if (!is_inside) throw Unspecified("a region is empty or leaves the image");
  const double bin = extent / static_cast<double>(bins);
  const std::int64_t ratio = call.integer("sampling_ratio");
  const std::int64_t samples = ratio > 0 ? ratio : static_cast<std::int64_t>(std::ceil(bin));
  call.reserve({bins, samples, pixels});
  const at::Tensor places =
      start + (at::arange(bins * samples, at::kDouble) + 0.5) * (bin / static_cast<double>(samples));
  const at::Tensor noisy = call.noise.absolute(
      places, static_cast<double>(pixels) * std::max(format_of(call.type()).relative_error, 0x1p-22));
  const at::Tensor distances = noisy.clamp(0, pixels - 1).unsqueeze(1) - at::arange(pixels);
  return (1 - distances.abs()).relu().reshape({bins, samples, pixels}).mean(1);
}

Results roi_align(const Call& call) {
  const at::Tensor& x = call[0];
  require(
      x.dim() == 4 && call[1].dim() == 2 && call[1].size(1) == 4 && call[2].sizes().equals({call[1].size(0)}),
      "X, rois or batch_indices has the wrong shape");
  require(!any_set((call[2] < 0) | (call[2] >= x.size(0))), "a batch index is out of range");
  const Shape shape{call[1].size(0), x.size(1), call.integer("output_height"), call.integer("output_width")};
  require(shape[2] > 0 && shape[3] > 0 && call.integer("sampling_ratio") >= 0, "a size is not positive");
  call.reserve(shape);
  if (x.numel() == 0 || shape[0] == 0) throw Unspecified("the image is empty, or there is no region");
  const Summation sum(call, 64);
  const at::Tensor noisy = sum.factor(x);
  std::vector<at::Tensor> regions;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const std::span<const double> box = call.operand(1).reals().subspan(4 * i, 4);
    const at::Tensor rows = bin_weights(call, box[1], box[3], shape[2], x.size(2));
    const at::Tensor columns = bin_weights(call, box[0], box[2], shape[3], x.size(3));
    regions.push_back(rows.matmul(noisy[call.operand(2).integers()[i]]).matmul(columns.t()));
  }
  // Implementations differ in whether `max` comes before the interpolation or after it.
  if (call.text("mode") == "max") return at::full(shape, NAN, at::kDouble);
  require(call.text("mode") == "avg", "unknown mode");
  return sum.result(at::stack(regions));
}

void draw_roi_align(Draft& draft) {
  Random& random = draft.random;
  const Shape image = draft.filled_subject(4, 4);
  const std::int64_t count = random.between(1, 3);
  const double scale = draft.maybe("spatial_scale", 0.5) ? 0.5 : 1;
  std::vector<double> corners(4 * count);
  for (std::int64_t i = 0; i < 2 * count; ++i) {
    const std::int64_t quarters = 4 * image[3 - i % 2];
    const std::int64_t begin = random.between(0, quarters - 4);
    corners[4 * (i / 2) + i % 2] = static_cast<double>(begin) / 4 / scale;
    corners[4 * (i / 2) + i % 2 + 2] = static_cast<double>(random.between(begin + 1, quarters)) / 4 / scale;
  }
  draft.parameter(real_list(corners).reshape({count, 4}));
  draft.positions({count}, image[0]);
  draft.maybe("output_height", random.between(1, 4));
  draft.maybe("output_width", random.between(1, 4));
  draft.maybe("sampling_ratio", random.between(0, 3));
  draft.choice("mode", {"avg", "avg", "max"});
  draft.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
}

double intersection_over_union(std::span<const double> a, std::span<const double> b, bool by_centre) {
  const auto span_of = [&](std::span<const double> box, int axis) -> std::pair<double, double> {
    if (!by_centre) return std::minmax(box[axis], box[axis + 2]);
    if (box[axis + 2] < 0) throw Unspecified("a box has a negative size");
    return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
  };
  double area_a = 1;
  double area_b = 1;
  double shared = 1;
  for (const int axis : {0, 1}) {
    const auto [low_a, high_a] = span_of(a, axis);
    const auto [low_b, high_b] = span_of(b, axis);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
    shared *= std::max(std::min(high_a, high_b) - std::max(low_a, low_b), 0.0);
  }
  return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

Results non_max_suppression(const Call& call) {
  const at::Tensor& scores = call[1];
  require(scores.dim() == 3 && call[0].sizes().equals({scores.size(0), scores.size(2), 4}),
          "boxes and scores do not match");
  if (any_set(~(call[0].abs() < 0x1p30)) || any_set(~scores.isfinite()))
    throw Unspecified("a box or a score is not finite");
  const auto threshold = [&](std::size_t index, double fallback) {
    require(!call.has(index) || call[index].numel() == 1, "a threshold must be a scalar");
    return call.has(index) ? call.operand(index).reals().front() : fallback;
  };
  const std::int64_t most = call.has(2) ? call.scalar(2) : 0;
  require(most >= 0 && threshold(3, 0) >= 0 && threshold(3, 0) <= 1,
          "the count or iou_threshold is out of range");
  const double overlap =
      threshold(3, 0) * (call.noise.active() ? (call.noise.crude() ? 1 + 0x1p-18 : 1 - 0x1p-18) : 1);
  const std::int64_t boxes = scores.size(2);
  // The text removes a score below the threshold, and ONNX's own implementation one that equals it too.
  const double least = threshold(4, -HUGE_VAL);
  const double lowest_kept = takes_other_reading(call) ? std::nextafter(least, HUGE_VAL) : least;

  Shape selected;
  for (std::int64_t lane = 0; lane < scores.size(0) * scores.size(1); ++lane) {
    const std::int64_t batch = lane / scores.size(1);
    const std::span<const double> score = call.operand(1).reals().subspan(lane * boxes, boxes);
    const auto box = [&](std::int64_t i) {
      return call.operand(0).reals().subspan(4 * (batch * boxes + i), 4);
    };
    // Equal scores have no order, so the second reading takes them from the back.
    Shape order = all_axes(boxes);
    if (call.noise.second_reading()) std::ranges::reverse(order);
    std::ranges::stable_sort(order, std::greater(), [&](std::int64_t i) { return score[i]; });
    Shape kept;
    for (const std::int64_t i : order) {
      if (std::ssize(kept) == most || score[i] < lowest_kept) break;
      const auto hides = [&](std::int64_t other) {
        return intersection_over_union(box(i), box(other), call.flag("center_point_box")) > overlap;
      };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(i);
      selected.insert(selected.end(), {batch, lane % scores.size(1), i});
    }
  }
  return integer_list(selected).reshape({std::ssize(selected) / 3, 3});
}

void draw_non_max_suppression(Draft& draft) {
  const Shape scores = draft.subject_shape(3, 3);
  draft.operand({scores[0], scores[2], 4}, draft.flag("center_point_box") ? Domain::positive : Domain::any);
  draft.subject();
  draft.parameter(at::full(Shape(draft.random.between(0, 1), 1), draft.random.between(1, 4), at::kLong));
  draft.random.chance(0.8) ? draft.scalar(draft.random.one_of({0.0, 0.1, 0.4, 1.0})) : draft.omit();
  if (draft.random.chance(0.5)) draft.scalar(draft.random.one_of({-1.0, 0.0, 0.3}));
}

}  // namespace

Operators detection_operators() {
  return {
      {"RoiAlign", Rounding::own, roi_align, draw_roi_align, "", 0.7},
      {"NonMaxSuppression", Rounding::own, non_max_suppression, draw_non_max_suppression, "", 0.7, 1},
  };
}

}  // namespace jostle
