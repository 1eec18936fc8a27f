// Sampling an image at given coordinates.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// The position of `name` among ATen's codes for it.
std::int64_t code_of(const std::string& name, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) throw Invalid("unknown mode {}", name);
  return found - names.begin();
}

Results grid_sample(const Call& call) {
  const std::int64_t spatial = call[0].dim() - 2;
  require(spatial == 2 || (spatial >= 1 && call.schema.version >= 20), "the input has the wrong rank");
  require(call[1].dim() == call[0].dim() && call[1].size(0) == call[0].size(0) && call[1].size(-1) == spatial,
          "the grid does not suit the input");
  const std::int64_t mode = call.schema.version < 20
                                ? code_of(call.text("mode"), {"bilinear", "nearest", "bicubic"})
                                : code_of(call.text("mode"), {"linear", "nearest", "cubic"});
  const std::int64_t padding = code_of(call.text("padding_mode"), {"zeros", "border", "reflection"});
  const bool nearest = mode == 1;
  const bool cubic = mode == 2;
  if (spatial > (cubic ? 2 : 3)) throw Unsupported("the reference lacks this GridSample mode at this rank");
  if (call[0].numel() == 0) throw Unspecified("the input is empty");
  if (any_set(~(call[1].abs() < 0x1p20))) throw Unspecified("the grid is NaN or too far out to place");
  Shape shape = call[1].sizes().slice(0, spatial + 1).vec();
  shape.insert(shape.begin() + 1, call[0].size(1));
  call.reserve(shape);

  // Coordinates may be computed in the narrower of the two types, or in float32.
  const Summation sum(call, 16, is_float(call.type()) ? call.type() : Type::float32);
  const double coarse = std::max({sum.relative_error(), format_of(call.type(1)).relative_error, 0x1p-20});
  // Far out, a coarse error would jump over the other pixel of a tie.
  const double r = nearest && !call.noise.crude() ? 0x1p-20 : coarse;
  at::Tensor grid = call.noise.absolute(call.noise.relative(call[1], r), r);
  at::Tensor x = nearest ? call.operand(0).as_real() : sum.factor(call.operand(0).as_real());
  if (spatial == 1) {
    x = x.unsqueeze(2);
    grid = at::cat({grid, at::zeros_like(grid)}, -1).unsqueeze(1);
  }
  at::Tensor y = at::grid_sampler(x, grid, mode, padding, call.flag("align_corners")).reshape(shape);
  if (!is_float(call.type())) {
    if (call.type() == Type::boolean)
      return call.noise.undefined(y != 0, at::ones({}, at::kBool), Type::boolean);
    return unspecified_rounding(call, y);
  }
  if (nearest || !call.noise.active()) return y;
  // Cubic weights come from a polynomial that cancels.
  return call.noise.absolute(sum.result(y), x.abs().amax() * (cubic ? 0x1p-21 : 0));
}

void draw_grid_sample(Draft& draft) {
  const bool modern = draft.schema.version >= 20;
  Shape grid = draft.filled_subject(4, modern ? 5 : 4);
  const std::int64_t spatial = std::ssize(grid) - 2;
  grid.resize(1);
  for (std::int64_t i = 0; i < spatial; ++i) grid.push_back(draft.random.between(1, 5));
  grid.push_back(spatial);
  draft.operand(grid, draft.random.chance(0.6) ? Domain::unit : Domain::any);
  std::vector<std::string> modes{modern ? "linear" : "bilinear", "nearest"};
  if (spatial == 2) modes.emplace_back(modern ? "cubic" : "bicubic");
  draft.choice("mode", modes);
  draft.choice("padding_mode", {"zeros", "border", "reflection"});
  draft.flag("align_corners");
}

void check_affine_grid(const Call& call) {
  const Shape size = call.required_list("size");
  const std::int64_t axes = std::ssize(size) - 2;
  require((axes == 2 || axes == 3) && call[0].sizes().equals({size[0], axes, axes + 1}),
          "theta does not suit size");
  if (std::ranges::min(size) < 1) throw Unspecified("the grid is empty");
  if (call.flag("align_corners") && std::ranges::count(std::span(size).subspan(2), 1) > 0)
    throw Unspecified("one pixel cannot be both corners");
}

void draw_affine_grid(Draft& draft) {
  draft.bind_subject(0);
  Shape size(draft.random.between(4, 5));
  for (std::int64_t& each : size) each = draft.random.between(2, 4);
  draft.operand({size[0], std::ssize(size) - 2, std::ssize(size) - 1});
  draft.list("size", size);
  draft.flag("align_corners");
}

}  // namespace

Operators sampling_operators() {
  return {
      {"GridSample", Rounding::own, grid_sample, draw_grid_sample, "", 2},
      with_check("AffineGrid", check_affine_grid, draw_affine_grid, "", 0.05),
  };
}

}  // namespace jostle
