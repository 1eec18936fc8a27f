// An operator is one entry in its family's file under families/: what it means, how much it may be off,
// and how to draw a valid node. CONTRIBUTING.md walks through one.
#pragma once

#include "ops/call.hpp"
#include "ops/draft.hpp"
#include "ops/trace.hpp"

namespace jostle {

/// The noise that the interpreter adds to an operator's float results.
enum class Rounding : std::uint8_t {
  /// Elements are only moved, so even a NaN must arrive.
  moved,
  /// None: the result is exact, or the operator describes its own noise.
  own,
  /// Relative, unless the result is exactly representable.
  basic,
  /// Relative.
  function,
  /// Relative and absolute.
  approximated,
};

/// An operator's results. One without a type gets the type that the schema gives it.
struct Results {
  Results(at::Tensor data) : values{Tensor{.data = std::move(data)}} {}
  Results(Tensor value) : values{std::move(value)} {}
  Results(const std::vector<at::Tensor>& all) {
    for (const at::Tensor& data : all) values.push_back({.data = data});
  }
  Results(std::initializer_list<Tensor> all) : values(all) {}

  std::vector<Tensor> values;
};

struct Operator {
  std::string name;
  Rounding rounding;
  /// Throws one of the reasons in graph/errors.hpp. Empty for an operator that ONNX's function body defines,
  /// or that has `unroll`.
  std::function<Results(const Call&)> evaluate;
  /// Empty for an operator that is never generated.
  std::function<void(Draft&)> draw;
  /// Operators that implementations build from the same code, so that one fault shows in all of them.
  /// Findings are grouped by it. Empty for an operator that stands alone.
  std::string kin;
  /// How often it is drawn, beside the others.
  double weight = 1;
  /// The input that takes the draft's subject, or `result_type` if the subject only suggests the result's
  /// type.
  std::size_t subject_input = 0;
  static constexpr std::size_t result_type = -1;
  /// The meaning of a control-flow operator.
  std::function<void(Trace&)> unroll;
  /// For an operator that its function body defines: throws if the operands break a rule of its text that the
  /// body does not enforce.
  std::function<void(const Call&)> check;
};

using Operators = std::vector<Operator>;

/// Sorted by name.
const Operators& all_operators();
/// Null if Jostle does not know it.
const Operator* find_operator(std::string_view name);
/// The operator's `kin`, or its name if it has none.
std::string kin_of(const std::string& op);

/// Whether it takes or makes quantised numbers, as far as its name tells. Jostle need not know it.
bool is_quantized_operator(std::string_view op);

/// An operator that ONNX's function body defines, and that has a `check`.
Operator with_check(std::string name, void (*check)(const Call&), void (*draw)(Draft&), std::string kin,
                    double weight, std::size_t subject_input = 0);

/// The `draw` of an operator with one input of any shape and no attributes.
void draw_unary(Draft& draft);
/// The `draw` of an operator with two inputs that broadcast and no attributes.
void draw_binary(Draft& draft);

}  // namespace jostle
