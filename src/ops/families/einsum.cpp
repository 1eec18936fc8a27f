// Einstein summation.
#include "base/text.hpp"
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

constexpr std::string_view ellipsis = "...";

/// The size of each letter, and of each axis of the ellipsis under a digit.
std::map<char, std::int64_t> axis_sizes(const Call& call, const std::string& equation) {
  std::map<char, std::int64_t> sizes;
  std::optional<std::int64_t> ellipsis_rank;
  std::string rest = equation.substr(0, equation.find("->")) + ",";
  require(std::ranges::count(rest, ',') == std::ssize(call.operands),
          "the equation has another number of operands");
  for (const Tensor& operand : call.operands) {
    std::string term = rest.substr(0, rest.find(','));
    rest.erase(0, term.size() + 1);
    if (const std::size_t dots = term.find(ellipsis); dots != std::string::npos) {
      const std::int64_t rank = operand.rank() + std::ssize(ellipsis) - std::ssize(term);
      require(rank >= 0 && rank <= 10 && ellipsis_rank.value_or(rank) == rank, "the ellipses differ in rank");
      ellipsis_rank = rank;
      term.replace(dots, ellipsis.size(), std::string("0123456789", rank));
    }
    require(std::ssize(term) == operand.rank(), "a term does not match its operand's rank");
    for (std::int64_t axis = 0; axis < operand.rank(); ++axis) {
      const std::int64_t own = operand.data.size(axis);
      std::int64_t& size = sizes.emplace(term[axis], own).first->second;
      require(size == own || size == 1 || own == 1, "the operands differ in the size of an axis");
      if (size != own && std::isdigit(term[axis]) == 0)
        throw Unspecified("only an ellipsis is said to broadcast");
      if (size == 1) size = own;
    }
  }
  const std::size_t arrow = equation.find("->");
  if (arrow != std::string::npos && ellipsis_rank.value_or(0) > 0 &&
      !mentions(equation.substr(arrow), ellipsis))
    throw Unspecified("the result leaves out the ellipsis");
  return sizes;
}

Results einsum(const Call& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  Shape all;
  for (const auto& [letter, size] : axis_sizes(call, equation)) all.push_back(size);
  const std::int64_t products = checked_size(all, 16 * call.element_limit);
  const auto contract = [&](auto prepare) {
    const std::vector<at::Tensor> operands = map_to_vector(call.operands, prepare);
    try {
      return at::einsum(equation, operands);
    } catch (const c10::Error&) {
      throw Invalid("the equation is malformed");
    }
  };
  const at::Tensor exact = contract([](const Tensor& x) { return x.data; });
  if (!is_float(call.type()))
    return unless_overflow(call, exact,
                           contract([](const Tensor& x) { return x.as_real().abs().clamp_min(1); }));
  if (!call.noise.active()) return exact;
  const Summation sum(call, products / std::max<std::int64_t>(exact.numel(), 1));
  // Operands are multiplied and summed in any order, so a partial result may be as large as this.
  const at::Tensor bound = contract([](const Tensor& x) { return x.data.abs().clamp_min(1); });
  return nan_where(~(bound < format_of(call.type()).max),
                   sum.result(contract([&](const Tensor& x) { return sum.factor(x.data); })));
}

class EquationDraft {
 public:
  explicit EquationDraft(Draft& draft) : draft_(draft), random_(draft.random) {}

  std::string draw() {
    const Shape subject = draft_.subject(0, 5);
    batch_.assign(subject.begin(),
                  subject.begin() + (random_.chance(0.3) ? random_.between(0, std::ssize(subject)) : 0));
    const std::string prefix(batch_.empty() && random_.chance(0.9) ? "" : ellipsis);
    std::string equation = prefix;
    for (std::size_t axis = batch_.size(); axis < subject.size(); ++axis)
      equation += letter_for(subject[axis]);
    for (int more = random_.one_of({0, 1, 1, 1, 2}); more > 0; --more)
      equation += "," + prefix + add_operand();
    if (random_.chance(0.2)) return equation;
    equation += (random_.chance(0.2) ? " -> " : "->") + prefix;
    for (const std::int64_t i : random_.permutation(std::ssize(axes_))) {
      if (random_.chance(0.65)) equation += axes_[i].first;
    }
    return equation;
  }

 private:
  /// A new letter, or now and then an old one, which takes a diagonal.
  char letter_for(std::int64_t size) {
    const auto same = std::ranges::find(axes_, size, &std::pair<char, std::int64_t>::second);
    if (same != axes_.end() && random_.chance(0.4)) return same->first;
    return axes_.emplace_back("kbimjahncdlefgop"[axes_.size()], size).first;
  }

  std::string add_operand() {
    Shape shape = batch_;
    for (std::int64_t& size : shape) {
      if (random_.chance(0.2)) size = 1;
    }
    std::string term;
    for (const std::int64_t i : random_.permutation(std::ssize(axes_))) {
      if (term.size() == 3 || random_.chance(0.45)) continue;
      term += axes_[i].first;
      shape.push_back(axes_[i].second);
    }
    if (random_.chance(0.6)) term += letter_for(shape.emplace_back(random_.between(1, 5)));
    draft_.operand(shape);
    return term;
  }

  Draft& draft_;
  Random& random_;
  Shape batch_;
  std::vector<std::pair<char, std::int64_t>> axes_;
};

}  // namespace

Operators einsum_operators() {
  return {{"Einsum", Rounding::own, einsum,
           [](Draft& draft) { draft.set("equation", EquationDraft(draft).draw()); }, "", 1.5}};
}

}  // namespace jostle
