// Arithmetic on shapes and constants, which a simplifier works out ahead of the run.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// A tool infers the shape of any operator's result by rules of its own, and folds what reads that.
void inspected_shape(Sketch& s) {
  std::string x = s.input(s.any_shape(1, 4));
  if (s.random.chance(0.6)) x = s.draw(x);
  std::string sizes = s.draw(x, {"Shape", "Shape", "Shape", "Shape", "Size"});
  for (int count = s.random.one_of({0, 1, 1, 2, 3}); count > 0; --count) {
    sizes = s.draw(sizes, {"Gather", "Gather", "Slice", "Slice", "Concat", "Cast", "Add", "Sub", "Mul", "Div",
                           "Abs", "Neg", "Equal", "Squeeze", "Unsqueeze", "ReduceProd"});
    s.freeze_operands();
  }
}

/// Each size is read from a shape, fixed, copied by 0 or left to -1.
void mixed_sizes(Sketch& s) {
  const Shape shape = s.any_shape(2, 4);
  const std::string x = s.input(shape);
  const std::string source = s.random.chance(0.7) ? x : s.input(shape);
  const Shape order =
      s.random.chance(0.6) ? all_axes(std::ssize(shape)) : s.random.permutation(std::ssize(shape));
  Names entries;
  for (const std::int64_t axis : order) {
    const std::int64_t kind = s.random.between(0, 5);
    entries.push_back(
        kind < 2 ? s.add("Gather", {s.add("Shape", {source}), s.list({axis})})
                 : s.list({kind == 2 ? -1 : (kind == 3 && axis == std::ssize(entries) ? 0 : shape[axis])}));
  }
  const std::string sizes = s.concat(entries, 0);
  s.add(s.random.one_of({"Reshape", "Reshape", "Reshape", "Expand"}), {x, sizes});
}

void constant_branch(Sketch& s) {
  std::string x = s.weight(s.any_shape(0, 3));
  if (s.random.chance(0.3)) x = s.draw(x, {"ConstantOfShape"});
  for (int count = s.random.one_of({1, 1, 2}); count > 0; --count) {
    x = s.draw(x, s.random.chance(0.3) ? Names{"Cast", "Transpose", "Reshape"} : Names());
    s.freeze_operands();
  }
  s.type = s.value(x).type;
  if (!s.value(x).is_sequence() && s.random.chance(0.6)) s.commute("Add", s.input(s.shape(x)), x);
}

/// A branch or loop whose course is known, so that its body can take its place.
void decided_control(Sketch& s) {
  const std::string y = s.draw(s.input(s.any_shape(0, 3)), {"If", "If", "If", "Loop"});
  s.freeze_operands(/*first=*/0);
  if (s.random.chance(0.6)) s.draw(y);
}

}  // namespace

std::vector<Motif> shape_motifs() {
  return {
      for_rewriters("inspected shape", inspected_shape, 8),
      for_rewriters("mixed sizes", mixed_sizes, 2),
      for_rewriters("constant branch", constant_branch, 4),
      for_rewriters("decided control", decided_control, 3),
  };
}

}  // namespace jostle
