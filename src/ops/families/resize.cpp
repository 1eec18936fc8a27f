// Resize and Upsample, one axis at a time.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

struct ResizedAxis {
  std::int64_t axis, input, output;
  double scale;
  double roi_start = 0, roi_end = 1;
};

/// The float list that the schema has by this name, if it is given and not empty.
std::optional<std::vector<double>> reals(const Call& call, std::string_view name) {
  if (call.find_attribute(name)) return call.attribute<std::vector<double>>(name);
  const std::optional<std::size_t> index = call.schema.input_index(name);
  if (!index || !call.has(*index) || call[*index].numel() == 0) return std::nullopt;
  require(call[*index].dim() == 1, "roi and scales must be lists");
  return std::vector(call.operand(*index).reals().begin(), call.operand(*index).reals().end());
}

std::string transformation(const Call& call) {
  std::string mode = call.text_or("coordinate_transformation_mode", "asymmetric");
  require(mode != "half_pixel_symmetric" || call.schema.version >= 19, "half_pixel_symmetric needs opset 19");
  return mode;
}

void apply_scales(std::vector<ResizedAxis>& resized, const std::vector<double>& scales) {
  require(scales.size() == resized.size(), "scales must have one entry for each axis");
  for (std::size_t i = 0; i < resized.size(); ++i) {
    require(scales[i] > 0, "a scale is not positive");
    const double length = static_cast<double>(resized[i].input) * scales[i];
    if (std::floor(length) != std::floor(static_cast<float>(length)))
      throw Unspecified("a size depends on rounding");
    if (resized[i].roi_end - resized[i].roi_start != 1)
      throw Unspecified("whether roi scales the output is open");
    resized[i].scale = scales[i];
    resized[i].output = static_cast<std::int64_t>(std::min(length, 0x1p62));
  }
}

void apply_sizes(const Call& call, std::vector<ResizedAxis>& resized, const Shape& sizes) {
  require(sizes.size() == resized.size(), "sizes must have one entry for each axis");
  call.reserve(sizes);
  for (std::size_t i = 0; i < resized.size(); ++i) {
    resized[i].output = sizes[i];
    resized[i].scale = static_cast<double>(sizes[i]) / static_cast<double>(resized[i].input);
  }
  const std::string policy = call.text_or("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return;
  require(policy == "not_larger" || policy == "not_smaller", "unknown keep_aspect_ratio_policy");
  const auto [smallest, largest] = std::ranges::minmax(resized, {}, &ResizedAxis::scale);
  for (ResizedAxis& each : resized) {
    each.scale = policy == "not_larger" ? smallest.scale : largest.scale;
    const double length = each.scale * static_cast<double>(each.input);
    const bool near_half = std::abs(length - std::floor(length) - 0.5) < 1e-4;
    if (near_half && each.scale != static_cast<float>(each.scale))
      throw Unspecified("a size depends on rounding");
    each.output = std::llround(length);
  }
}

std::vector<ResizedAxis> resized_axes(const Call& call) {
  const at::Tensor& x = call[0];
  if (x.numel() == 0) throw Unspecified("the input is empty");
  std::vector<ResizedAxis> resized;
  for (const std::int64_t axis : front_axes(call.list("axes").value_or(all_axes(x.dim())), x.dim())) {
    resized.push_back({.axis = axis, .input = x.size(axis)});
  }
  if (transformation(call) == "tf_crop_and_resize") {
    const std::vector<double> roi = reals(call, "roi").value_or(std::vector<double>());
    require(roi.size() == 2 * resized.size(), "roi must have two entries for each axis");
    for (std::size_t i = 0; i < resized.size(); ++i) {
      resized[i].roi_start = roi[i];
      resized[i].roi_end = roi[i + resized.size()];
    }
  }
  const std::optional<std::vector<double>> scales = reals(call, "scales");
  const Shape sizes = call.list("sizes").value_or(Shape());
  require(scales.has_value() == sizes.empty(), "exactly one of scales and sizes must be given");
  if (scales) {
    apply_scales(resized, *scales);
  } else {
    apply_sizes(call, resized, sizes);
  }
  Shape largest = call.operand(0).shape();
  for (const ResizedAxis& each : resized) {
    if (each.output == 0) throw Unspecified("the output is empty");
    require(call.node.op == "Resize" || each.scale >= 1, "Upsample cannot shrink");
    largest[each.axis] = std::max(each.input, each.output);
  }
  call.reserve(largest);
  return resized;
}

bool is_power_of_two(double x) {
  int exponent = 0;
  return std::frexp(x, &exponent) == 0.5;
}

/// Where each output position lies in the input.
at::Tensor source_coordinates(const Call& call, const ResizedAxis& each) {
  const auto input = static_cast<double>(each.input);
  const auto output = static_cast<double>(each.output);
  const double scale = each.scale;
  const double length = std::abs(scale * input - output) < 1e-9 ? output : scale * input;
  const at::Tensor x = at::arange(each.output, at::kDouble);
  const auto divided = [&](const at::Tensor& positions, double divisor) {
    return call.noise.relative(positions / divisor, is_power_of_two(divisor) ? 0 : 0x1p-22);
  };
  const std::string mode = transformation(call);
  if (mode == "asymmetric") return divided(x, scale);
  if (mode == "tf_half_pixel_for_nn") return divided(x + 0.5, scale);
  if (mode == "align_corners")
    return output == 1 || input == 1 ? x * 0 : divided(x, (length - 1) / (input - 1));
  if (mode == "pytorch_half_pixel" && output == 1) return x * 0;
  if (mode == "half_pixel" || mode == "pytorch_half_pixel") return divided(x + 0.5, scale) - 0.5;
  if (mode == "half_pixel_symmetric") {
    const at::Tensor centred = input / 2 * (1 - output / length) + divided(x + 0.5, scale) - 0.5;
    return call.noise.absolute(centred, is_power_of_two(scale) && length == output ? 0 : input * 0x1p-22);
  }
  require(mode == "tf_crop_and_resize", "unknown coordinate_transformation_mode");
  if (output == 1 && length != 1)
    throw Unspecified("it is not stated whether a length between 1 and 2 counts as 1");
  const double span = each.roi_end - each.roi_start;
  const at::Tensor fraction =
      output > 1 ? each.roi_start + x * span / (length - 1) : x + each.roi_start + span / 2;
  const bool whole_axis = each.roi_start == 0 && each.roi_end == 1 && output == input;
  return whole_axis ? x : call.noise.absolute(fraction, 0x1p-22) * (input - 1);
}

at::Tensor nearest_positions(const Call& call, const ResizedAxis& each, const at::Tensor& x) {
  // Before opset 11 the rounding is not stated. The examples settle it only for whole scales.
  if (!call.find_attribute("nearest_mode") && each.scale != std::floor(each.scale)) {
    return call.noise.any_position(x.floor().to(at::kLong), at::ones({}, at::kBool), each.input);
  }
  const std::string mode = call.text_or("nearest_mode", "floor");
  if (mode == "floor") return x.floor();
  if (mode == "ceil") return x.ceil();
  if (mode == "round_prefer_ceil") return (x + 0.5).floor();
  require(mode == "round_prefer_floor", "unknown nearest_mode");
  return (x - 0.5).ceil();
}

/// A matrix of the weight that each input position has in each output position.
at::Tensor interpolation_weights(const Call& call, const ResizedAxis& each, const at::Tensor& coordinates) {
  const bool cubic = call.text("mode") == "cubic";
  const double a = cubic ? call.real("cubic_coeff_a") : 0;
  const auto filter = [&](double d) {
    if (!cubic) return std::max(1 - d, 0.0);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
  };
  const double squeeze = call.flag("antialias") ? std::min(each.scale, 1.0) : 1;
  const double reach = (cubic ? 2 : 1) / squeeze;
  const bool exclude_outside = call.flag("exclude_outside");
  checked_size({each.output, each.input});
  const at::Tensor weights = at::zeros({each.output, each.input}, at::kDouble);
  for (std::int64_t row = 0; row < each.output; ++row) {
    const std::span cells(weights.data_ptr<double>() + row * each.input, each.input);
    const double x =
        std::clamp(coordinates.const_data_ptr<double>()[row], -1.0, static_cast<double>(each.input));
    double total = 0;
    for (auto i = static_cast<std::int64_t>(std::floor(x - reach)); static_cast<double>(i) <= x + reach;
         ++i) {
      if (exclude_outside && (i < 0 || i >= each.input)) continue;
      const double weight = filter(std::abs(static_cast<double>(i) - x) * squeeze);
      cells[std::clamp<std::int64_t>(i, 0, each.input - 1)] += weight;
      total += weight;
    }
    for (double& cell : cells) cell /= total;
  }
  if (!call.noise.active() || call.noise.crude()) return weights;
  // Computing a weight cancels, and a weight of zero may come out slightly off.
  const at::Tensor near = (at::arange(each.input, at::kDouble) - coordinates.unsqueeze(1)).abs() <= reach;
  return call.noise.absolute(weights, near.to(at::kDouble) * (cubic ? 0x1p-21 : 0x1p-23));
}

Results resize(const Call& call) {
  const std::string& mode = call.text("mode");
  require(mode == "nearest" || mode == "linear" || (mode == "cubic" && call.schema.version >= 11),
          "unknown mode");
  const std::vector<ResizedAxis> resized = resized_axes(call);
  const bool interpolates = mode != "nearest";
  const Summation sum(call, 16, is_float(call.type()) ? call.type() : Type::float32);
  at::Tensor y = interpolates ? sum.factor(call.operand(0).as_real()) : call[0];
  if (interpolates) y = nan_where(~y.isfinite().all(), y);
  at::Tensor outside = at::zeros({}, at::kBool);
  for (ResizedAxis each : resized) {
    // When a scale gives a fractional length, the text uses the whole length and ONNX's tests the fraction.
    if (call.noise.second_reading())
      each.scale = static_cast<double>(each.output) / static_cast<double>(each.input);
    if (each.output == each.input && each.scale == 1 && each.roi_start == 0 && each.roi_end == 1 &&
        transformation(call) != "tf_half_pixel_for_nn") {
      continue;
    }
    at::Tensor x = source_coordinates(call, each).contiguous();
    // A coordinate that is almost whole may come out whole, and then takes nothing from the neighbour.
    if (interpolates && call.noise.crude())
      x = at::where((x - x.round()).abs() < 0x1p-20 * (1 + x.abs()), x.round(), x);
    require(!any_set(~x.isfinite()), "roi is not finite");
    if (transformation(call) == "tf_crop_and_resize") {
      outside = outside | along_axis((x < 0) | (x > each.input - 1), each.axis, y.dim());
    }
    if (interpolates) {
      y = y.movedim(each.axis, -1).matmul(interpolation_weights(call, each, x).t()).movedim(-1, each.axis);
      continue;
    }
    const at::Tensor nearest = nearest_positions(call, each, x);
    if (call.flag("exclude_outside") && any_set((nearest < 0) | (nearest >= each.input)))
      throw Unspecified("the one position that has a weight is excluded");
    y = y.index_select(each.axis, nearest.clamp(0, each.input - 1).to(at::kLong));
  }
  if (interpolates) y = is_float(call.type()) ? sum.result(y) : unspecified_rounding(call, y);
  if (!any_set(outside)) return y;
  const at::Tensor fill = at::scalar_tensor(call.real("extrapolation_value"), at::kDouble);
  return at::where(
      outside,
      is_integer(call.type()) ? truncate_to(fill, call.type(), call.noise) : fill.to(y.scalar_type()), y);
}

void draw_resize_attributes(Draft& draft, const std::string& mode) {
  if (mode == "nearest")
    draft.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "cubic") draft.maybe("cubic_coeff_a", -0.5);
  const bool antialias = mode != "nearest" && draft.random.chance(0.6) && draft.flag("antialias");
  if (mode == "cubic" || antialias) draft.flag("exclude_outside");
}

void draw_resize(Draft& draft) {
  Random& random = draft.random;
  const Shape shape = draft.filled_subject(1, 5);
  const std::int64_t rank = std::ssize(shape);
  const int version = draft.schema.version;
  std::vector<std::string> modes{"nearest"};
  if (is_float(draft.subject_value().type) && (rank > 1 || random.chance(0.1)))
    modes.insert(modes.end(), 2, "linear");
  if (modes.size() > 1 && version >= 11 && (rank % 2 == 0 || random.chance(0.1))) modes.emplace_back("cubic");
  const std::string mode = draft.choice("mode", modes);
  draw_resize_attributes(draft, mode);
  std::vector<std::string> transformations{"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                                           "tf_crop_and_resize"};
  if (version >= 19) transformations.emplace_back("half_pixel_symmetric");
  if (version == 11 && mode == "nearest") transformations.emplace_back("tf_half_pixel_for_nn");
  const bool crops = draft.choice("coordinate_transformation_mode", transformations) == "tf_crop_and_resize";

  // Targets interpolate over the spatial axes, and seldom over any others.
  const bool anywhere = random.chance(mode == "nearest" ? 0.4 : 0.03);
  const std::int64_t first_changed = anywhere ? 0 : std::max<std::int64_t>(rank - (rank == 5 ? 3 : 2), 0);
  const bool names_axes = draft.has("axes") && random.chance(0.35);
  Shape axes = all_axes(rank, names_axes ? first_changed : 0);
  if (names_axes && random.chance(0.3)) std::ranges::reverse(axes);
  if (names_axes) draft.set("axes", draft.spelled(axes, rank));
  std::vector<double> scales;
  std::vector<double> roi(2 * axes.size());
  Shape sizes;
  for (const std::int64_t axis : axes) {
    const bool changes = axis >= first_changed && random.chance(0.85);
    double scale = changes ? random.one_of({0.5, 0.6, 0.75, 1.25, 1.5, 2.0, 2.0, 3.0}) : 1;
    if (scale < 1 && (draft.schema.op == "Upsample" || shape[axis] == 1)) scale = 2;
    roi[scales.size()] = changes ? random.one_of({0.0, 0.25, 0.375, -0.25}) : 0;
    roi[scales.size() + axes.size()] = changes ? random.one_of({1.0, 0.75, 0.625, 1.25}) : 1;
    scales.push_back(static_cast<float>(scale));
    sizes.push_back(changes ? random.between(1, 2 * shape[axis] + 1) : shape[axis]);
  }

  if (draft.schema.attributes.contains("scales")) {
    draft.set("scales", scales);
    return;
  }
  const auto add = [&](bool used, const std::vector<double>& values) {
    if (!used && version >= 13) return draft.omit();
    draft.parameter(real_list(used ? values : std::vector<double>()));
  };
  const bool by_sizes = draft.has("sizes") && (crops || random.chance(0.5));
  if (draft.has("roi")) add(crops, roi);
  if (crops) draft.maybe("extrapolation_value", 10.0);
  add(!by_sizes, scales);
  if (by_sizes) draft.list("sizes", sizes);
  if (by_sizes && names_axes)
    draft.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", Rounding::own, resize, draw_resize, "Resize", 3},
      {"Upsample", Rounding::own, resize, draw_resize, "Resize"},
  };
}

}  // namespace jostle
