#include "ops/compose.hpp"

#include "ops/low_bit.hpp"

namespace jostle {
namespace {

at::Tensor with_noise(const at::Tensor& y, Type type, Rounding rounding, Noise& noise) {
  const double r = format_of(type).relative_error;
  switch (rounding) {
    case Rounding::basic:
      return noise.unless_exact(y, type);
    case Rounding::function:
      return noise.relative(y, r);
    case Rounding::approximated:
      return noise.approximated(noise.relative(y, r));
    default:
      return y;
  }
}

}  // namespace

Type type_of_result(const Call& call, const Tensor& result, std::size_t output) {
  if (result.type != Type::undefined) return result.type;
  const Formal& formal = call.schema.output(output);
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (call.has(i) && call.schema.input(i).type_parameter == formal.type_parameter) return call.type(i);
  }
  if (formal.types.size() != 1) throw SystemError("{} must state the type of {}", call.node.op, formal.name);
  return formal.types.front();
}

Tensor settle(const Call& call, const Tensor& result, std::size_t output, Rounding rounding) {
  if (result.is_sequence()) return result;
  const Type type = type_of_result(call, result, output);
  call.reserve(result.data.sizes());
  const bool moved = rounding == Rounding::moved;
  Tensor value{type, result.data.contiguous()};
  if (!moved && (call.rounds || !is_float(type))) {
    value = make_tensor(type, result.data);
  } else if (!moved) {
    value.data = with_noise(value.data, type, rounding, call.noise);
  }
  // Cast's tables say where a low-bit float is NaN, and widening one is exact.
  const bool keeps_nan =
      moved || is_low_bit_float(type) || (call.node.op.starts_with("Cast") && is_low_bit_float(call.type()));
  value.computed = is_float(type) &&
                   (!keeps_nan || result.computed || std::ranges::any_of(call.operands, &Tensor::computed));
  return value;
}

std::vector<Tensor> apply_all(const Call& call, const std::string& op, std::vector<Tensor> operands,
                              Attributes attributes, std::size_t outputs) {
  const Operator* meaning = find_operator(op);
  if (meaning == nullptr || !meaning->evaluate)
    throw SystemError("{} cannot be a step of {}", op, call.node.op);
  const Node node{op, Names(operands.size(), "x"), Names(outputs, "y"), std::move(attributes)};
  Call step{node,
            *find_schema(op, max_opset()),
            operands,
            {},
            call.noise,
            call.rounds,
            /*inlined=*/true,
            call.element_limit,
            call.native};
  step.recorded = call.recorded;
  for (std::size_t i = 0; call.noise.active() && i < operands.size(); ++i) {
    step.rounded_operands.push_back(&operands[i]);
    if (step.has(i) && is_float(step.type(i))) step.operands[i].data = call.noise.used(step[i], step.type(i));
  }
  std::vector<Tensor> results = meaning->evaluate(step).values;
  results.resize(outputs);
  for (std::size_t i = 0; i < outputs; ++i) {
    Tensor& result = results[i];
    result = call.native ? Tensor{type_of_result(step, result, i), result.data}
                         : settle(step, result, i, meaning->rounding);
  }
  return results;
}

}  // namespace jostle
