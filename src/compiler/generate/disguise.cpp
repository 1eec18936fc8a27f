#include "compiler/generate/disguise.hpp"

#include <cmath>

namespace jostle {
namespace {

constexpr std::int64_t most_settings = 8;
/// Masks add this or less to what they hide.
constexpr double masked = -1e4;

/// To three binary digits.
double roughly(double number) {
  int exponent = 0;
  const double fraction = std::frexp(number, &exponent);
  return std::ldexp(std::round(8 * fraction) / 8, exponent);
}

bool is_special(double x) { return !std::isfinite(x) || x <= masked || x == 0 || x == 1; }

bool holds_settings(const Tensor& value) {
  if (value.size() > most_settings) return false;
  if (value.type == Type::int64) return true;
  const at::Tensor numbers = value.as_real();
  const at::Tensor is_small = numbers.abs() <= 64;
  // A narrow integer is a quantised weight. A huge one stands for "to the end".
  if (is_integer(value.type))
    return value.type == Type::int32 && (is_small | (numbers.abs() >= 1 << 30)).all().item<bool>();
  return (is_small & ((4 * numbers).frac() == 0)).all().item<bool>();
}

}  // namespace

Tensor disguised(const Tensor& value, Random& random) {
  if (value.is_sequence()) {
    std::vector<Tensor> items;
    for (const Tensor& item : value.parts()) items.push_back(disguised(item, random));
    return make_sequence(value.type, std::move(items));
  }
  if (value.size() <= 1 || value.type == Type::boolean || holds_settings(value)) return value;
  const Tensor real{Type::float64, value.as_real()};
  if (is_integer(value.type)) {
    // Within the same bounds, indices stay valid.
    const auto low = real.data.min().item<double>();
    const auto high = real.data.max().item<double>();
    return make_tensor(value.type, map_elements<double>(real.data, [&](double) {
                         return std::min(std::floor(random.uniform(low, high + 1)), high);
                       }));
  }
  std::vector<double> learnt;
  std::ranges::remove_copy_if(real.reals(), std::back_inserter(learnt), is_special);
  if (learnt.empty()) return value;
  const at::Tensor list = real_list(learnt);
  const double spread = roughly(list.std(/*unbiased=*/false).item<double>());
  const double mean = roughly(list.mean().item<double>());
  // Variances and scales must stay positive.
  const bool is_positive = std::ranges::min(learnt) > 0;
  const double largest = format_of(value.type).max;
  return make_tensor(value.type, map_elements<double>(real.data, [&](double x) {
                       if (is_special(x)) return x;
                       const double drawn = std::clamp(mean + spread * random.normal(), -largest, largest);
                       return is_positive ? std::abs(drawn) : drawn;
                     }));
}

Node disguised(Node node, Random& random) {
  for (auto& [name, attribute] : node.attributes) {
    if (auto* tensor = std::get_if<Tensor>(&attribute)) {
      *tensor = disguised(*tensor, random);
    } else if (auto* body = std::get_if<Body>(&attribute)) {
      Subgraph copy = **body;
      for (Node& inner : copy.nodes) inner = disguised(std::move(inner), random);
      *body = std::make_shared<const Subgraph>(std::move(copy));
    } else if (auto* reals = std::get_if<std::vector<double>>(&attribute);
               reals != nullptr && node.op == "Constant") {
      const Tensor drawn = disguised(Tensor{Type::float32, real_list(*reals)}, random);
      reals->assign(drawn.reals().begin(), drawn.reals().end());
    }
  }
  return node;
}

}  // namespace jostle
