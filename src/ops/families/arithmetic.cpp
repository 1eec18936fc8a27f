// Elementwise arithmetic on operands that broadcast. Integer Add, Sub and Mul wrap.
#include <ranges>

#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

Operator ring_operation(std::string name, auto combine, double weight) {
  const auto evaluate = [combine](const Call& call) {
    const bool keeps_shape = call[0].sizes() == call.broadcast_shape();
    if (call.may_overwrite && keeps_shape && call.node.op == "Add") return call[0].add_(call[1]);
    return combine(call[0], call[1]);
  };
  return {std::move(name), Rounding::basic, evaluate, draw_binary, "arithmetic", weight};
}

/// Integer division of any kind, which a zero divisor leaves open.
at::Tensor divide_integers(const Call& call, std::optional<Integer> (*divide)(Integer, Integer, Type)) {
  if (any_set(call[1] == 0)) call.noise.allow_refusal();
  return combine_integers(call, [&, type = call.type()](Integer a, Integer b) {
    return b == 0 ? std::nullopt : divide(a, b, type);
  });
}

at::Tensor nan_at_zero_divisor(const Call& call, const at::Tensor& y) {
  if (!call.noise.active()) return y;
  return nan_where(call.may_reach_zero([](const auto& operands) { return operands[1].data; }), y);
}

Results div(const Call& call) {
  call.broadcast_shape();
  if (is_float(call.type())) return nan_at_zero_divisor(call, call[0] / call[1]);
  return divide_integers(call, [](Integer a, Integer b, Type type) {
    return fits(a / b, type) ? std::optional(a / b) : std::nullopt;
  });
}

Results mod(const Call& call) {
  call.broadcast_shape();
  if (is_float(call.type())) {
    require(call.flag("fmod") || call.schema.version >= 28, "fmod must be 1 for floats");
    // Moving the remainder to the divisor's side rounds.
    const at::Tensor y = nan_at_zero_divisor(
        call, call.flag("fmod") ? call[0].fmod(call[1])
                                : call.noise.unless_exact(call[0].remainder(call[1]), call.type()));
    if (!call.noise.active()) return y;
    // Past a multiple of the divisor the result jumps, and noise may step over the stretch next to it.
    const auto turns = [&](const at::Tensor& a, const at::Tensor& b) {
      return call.flag("fmod") ? (a / b).trunc() : (a / b).floor();
    };
    return nan_where(
        turns(call[0], call[1]) != turns(call.rounded_operands[0]->data, call.rounded_operands[1]->data), y);
  }
  if (call.flag("fmod"))
    return divide_integers(call, [](Integer a, Integer b, Type) { return std::optional(a % b); });
  return divide_integers(call, [](Integer a, Integer b, Type) { return std::optional((a % b + b) % b); });
}

std::optional<Integer> integer_power(Integer base, Integer exponent, Type type) {
  if (base == 1 || exponent == 0) return 1;
  if (base == -1) return exponent % 2 == 0 ? 1 : -1;
  if (exponent < 0) return std::nullopt;
  Integer power = base;
  for (Integer i = 1; i < exponent && base != 0; ++i) {
    power *= base;
    if (!fits(power, type)) return std::nullopt;
  }
  return power;
}

Results pow(const Call& call) {
  call.broadcast_shape();
  if (!is_float(call.type()) && !is_float(call.type(1))) {
    return combine_integers(call,
                            [type = call.type()](Integer a, Integer b) { return integer_power(a, b, type); });
  }
  const at::Tensor base = call.operand(0).as_real();
  const at::Tensor exponent = call.operand(1).as_real();
  const at::Tensor y = base.pow(exponent);
  if (!is_float(call.type())) return unspecified_rounding(call, y);
  if (!call.noise.active()) return y;
  // An integer exponent may be converted to the base's type, and one that is large then loses its parity.
  const at::Tensor pole =
      call.may_reach_zero([](const auto& operands) { return operands[0].data; }) & (exponent < 0);
  const at::Tensor converted = make_tensor(call.type(), exponent).data;
  return nan_where(pole | base.isnan() | exponent.isnan(),
                   call.noise.second_reading() ? base.pow(converted) : y);
}

void require_variadic_broadcast(const Call& call) {
  const Shape shape = call.broadcast_shape();
  for (const Tensor& operand : call.operands) {
    require(call.schema.version >= 8 || operand.shape() == shape,
            "operands must have one shape before opset 8");
  }
}

Results extremum(const Call& call) {
  require_variadic_broadcast(call);
  at::Tensor y = sortable(call.operand(0));
  for (const Tensor& operand : call.operands | std::views::drop(1)) {
    y = call.node.op == "Max" ? at::maximum(y, sortable(operand)) : at::minimum(y, sortable(operand));
  }
  return from_sortable(y, call.type());
}

Results sum_or_mean(const Call& call) {
  require_variadic_broadcast(call);
  const Summation sum(call, std::ssize(call.operands));
  at::Tensor y = sum.term(call[0]);
  for (const Tensor& operand : call.operands | std::views::drop(1)) y = y + sum.term(operand.data);
  return sum.result(call.node.op == "Mean" ? y / static_cast<double>(call.operands.size()) : y);
}

void draw_variadic(Draft& draft) {
  Shape shape = draft.subject();
  for (int more = draft.random.one_of({0, 1, 1, 1, 1, 2, 2, 3}); more > 0; --more) {
    if (draft.schema.version < 8) {
      draft.operand(shape);
    } else {
      shape = draft.broadcast_with(shape);
    }
  }
}

void draw_mod(Draft& draft) {
  draft.two_operands(Domain::nonzero);
  // Before opset 28, the specification pairs fmod=1 with floats, and fmod=0 with integers.
  if (draft.schema.version >= 28) {
    draft.flag("fmod");
  } else if (is_float(draft.subject_value().type)) {
    draft.set("fmod", 1);
  }
}

void draw_pow(Draft& draft) {
  if (draft.random.chance(0.3)) {
    draft.subject();
    draft.scalar(draft.random.one_of({2.0, 2.0, 3.0, 0.5, 1.0, -1.0, 0.0, -0.5}));
  } else {
    draft.two_operands(draft.random.chance(0.7) ? Domain::small_natural : Domain::any);
  }
}

}  // namespace

Operators arithmetic_operators() {
  using enum Rounding;
  return {
      ring_operation("Add", std::plus<at::Tensor>(), 5),
      ring_operation("Sub", std::minus<at::Tensor>(), 2.5),
      ring_operation("Mul", std::multiplies<at::Tensor>(), 5),
      {"Div", function, div, [](Draft& draft) { draft.two_operands(Domain::nonzero); }, "arithmetic", 3},
      {"Mod", own, mod, draw_mod},
      {"Pow", function, pow, draw_pow, "", 1.5},
      {"Max", own, extremum, draw_variadic, "Min/Max"},
      {"Min", own, extremum, draw_variadic, "Min/Max"},
      {"Sum", own, sum_or_mean, draw_variadic},
      {"Mean", own, sum_or_mean, draw_variadic},
  };
}

}  // namespace jostle
