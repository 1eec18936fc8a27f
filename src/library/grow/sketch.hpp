// A program file as it grows. Each step is run in eager mode before it is kept, so its values are known.
#pragma once

#include <functional>
#include <set>

#include "library/catalogue.hpp"

namespace jostle::library {

/// The length of an axis in each call.
using Size = std::vector<std::int64_t>;

struct Variable {
  std::string name;
  /// The name of its Python type. The rest is for a `Tensor`.
  std::string type;
  std::string dtype;
  std::vector<Size> sizes;
  std::uint64_t storage = 0;
  bool has_gradient = false;
  /// For a tuple or a list of tensors, how many it has.
  int parts = 0;

  bool is_tensor() const { return type == "Tensor"; }
  /// Inputs are x0, x1 and so on, globals g0, and the program's own values t0.
  bool is_input() const { return name.starts_with('x'); }
  bool is_local() const { return name.starts_with('t'); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Variable, name, type, dtype, sizes, storage, has_gradient,
                                                parts)

/// Code for four places: the top of the file, `inputs` before its yield, `program`, and after the yield.
struct Step {
  std::string definitions, inputs, code, change;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, definitions, inputs, code, change)

/// What python/jostle/library/compiled/growing.py is asked, and answers.
struct Trial {
  /// The code that each call starts with.
  Words calls;
  std::vector<Step> steps;
  /// The variables to describe.
  Words names;
  bool allows_nan = false;
  /// Whether the last step is only there to be described.
  bool is_probe = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, calls, steps, names, allows_nan, is_probe)

struct TrialResult {
  /// Empty if the last step fails.
  std::vector<Variable> variables;
  Words features;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TrialResult, variables, features)

using TryOut = std::function<TrialResult(const Trial&)>;

struct Sketch {
  /// The dimensions that it draws on.
  std::set<std::string> dimensions;
  /// The value of `n` in each call, which the sizes of some inputs are.
  Size lengths;
  /// The type of most inputs.
  std::string dtype;
  bool has_odd_values = false;
  Trial trial;
  std::vector<Variable> variables;
  /// Those that a later step has read.
  std::set<std::string> read;
  int names = 0;

  bool has(const char* dimension) const { return dimensions.contains(dimension); }
};

}  // namespace jostle::library
