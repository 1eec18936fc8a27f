#pragma once

#include "base/random.hpp"
#include "library/grow/rules.hpp"
#include "library/grow/sketch.hpp"

namespace jostle::library {

/// One use of a rule. It fills the holes with choices that suit the sketch's values.
class Expansion {
 public:
  /// The sketch has nothing that the rule needs.
  struct Unfit {};

  Expansion(const Rules& rules, Sketch& sketch, const TryOut& try_out, Random& random)
      : rules_(rules), sketch_(sketch), try_out_(try_out), random_(random) {}

  /// Both throw Unfit.
  Step step_of(const std::string& rule);
  std::string expand(std::string_view text);
  /// Has a hole stand for this.
  void bind(const std::string& hole, const std::string& text) { bound_[hole] = text; }

  /// The variables that the step makes.
  const Words& made() const { return made_; }

 private:
  /// A number after a name only tells holes apart.
  std::string fill(const std::string& numbered);
  std::string fill(const std::string& hole, const std::string& argument);
  std::string fresh(char kind);

  const Variable& subject();
  const Variable* pick(const std::function<bool(const Variable&)>& fits);
  std::size_t axis();
  std::int64_t length();
  std::int64_t draw_length();
  std::vector<Size> draw_sizes(std::size_t rank);
  Size constant(std::int64_t length) const { return Size(sketch_.lengths.size(), length); }
  std::string spelled(const Size& size) const;
  std::string spelled(const std::vector<Size>& sizes) const;
  std::string dtype_beside(const std::string& dtype);

  Variable new_input(const std::vector<Size>& sizes, const std::string& dtype);
  std::string tensor_like(std::vector<Size> sizes, const std::string& dtype, bool may_broadcast);
  std::string operand(const std::string& argument);
  std::string like(const std::string& expression);
  std::string variable_of_type(const std::string& numbered);
  std::string new_shape();
  std::string subscript();

  const Rules& rules_;
  Sketch& sketch_;
  const TryOut& try_out_;
  Random& random_;
  Step step_;
  Words made_;
  /// A hole stands for the same thing throughout a rule.
  std::map<std::string, std::string> bound_;
  std::optional<Variable> subject_;
  std::optional<std::size_t> axis_;
  /// What the sizes of a harvested call have become, and the shape of its first operand.
  std::map<std::int64_t, Size> resized_;
  std::optional<Words> first_operand_;
  bool resizes_ = false;
};

}  // namespace jostle::library
