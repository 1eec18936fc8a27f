#include "compiler/generate/disguise.hpp"

#include <cmath>
#include <compare>

#include "compiler/generate/disguised_model.hpp"
#include "graph/errors.hpp"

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
  if (value.rank() > 1) return false;
  const at::Tensor numbers = value.as_real();
  const at::Tensor is_small = numbers.abs() <= 64;
  // A narrow integer is a quantised weight. A huge one stands for "to the end".
  if (is_integer(value.type))
    return value.type == Type::int32 && (is_small | (numbers.abs() >= 1 << 30)).all().item<bool>();
  return (is_small & (numbers >= 0) & ((4 * numbers).frac() == 0)).all().item<bool>();
}

/// Whether it repeats one matrix that is a band or a triangle, or one row that is padded. That pattern is no
/// secret, but any other may be, since binary weights are nothing else.
bool is_plain_mask(const Tensor& real) {
  const std::span<const double> all = real.reals();
  const std::int64_t width = real.data.size(-1);
  const std::int64_t height = real.rank() > 1 ? real.data.size(-2) : 1;
  // From the lowest to the highest.
  std::vector<double> diagonals;
  for (std::int64_t row = height - 1; row > 0; --row) diagonals.push_back(all[row * width]);
  diagonals.insert(diagonals.end(), all.begin(), all.begin() + width);
  for (std::int64_t i = 0; i < real.size(); ++i) {
    if (!is_special(all[i]) || all[i] != diagonals[height - 1 - i / width % height + i % width]) return false;
  }
  return std::ranges::unique(diagonals).begin() - diagonals.begin() <= 3;
}

}  // namespace

Tensor disguised(const Tensor& value, Random& random) {
  if (value.is_sequence()) {
    const auto disguise = [&](const Tensor& item) { return disguised(item, random); };
    return make_sequence(value.type, map_to_vector(*value.items, disguise));
  }
  if (value.type == Type::string) throw Unsupported("strings are never generated");
  if (value.size() <= 1) return value;
  const Tensor real{Type::float64, value.as_real().contiguous()};
  if (is_plain_mask(real) || (value.type != Type::boolean && holds_settings(value))) return value;
  if (is_integer(value.type) || value.type == Type::boolean) {
    // Within the same bounds, indices stay valid.
    const auto low = real.data.min().item<double>();
    const auto high = real.data.max().item<double>();
    return make_tensor(value.type, map_elements<double>(real.data, [&](double) {
                         return std::min(std::floor(random.uniform(low, high + 1)), high);
                       }));
  }
  std::vector<double> learnt;
  std::vector<double> special;
  std::ranges::partition_copy(real.reals(), std::back_inserter(special), std::back_inserter(learnt),
                              is_special);
  // They keep their shares, but not their places. Those could be worked out from draws that followed the
  // order.
  std::ranges::sort(special, [](double a, double b) { return std::is_lt(std::strong_order(a, b)); });
  const double special_share = static_cast<double>(special.size()) / static_cast<double>(value.size());
  if (learnt.empty()) learnt.push_back(0);
  const at::Tensor list = real_list(learnt);
  const double spread = roughly(list.std(/*unbiased=*/false).item<double>());
  const double mean = roughly(list.mean().item<double>());
  // Variances and scales must stay positive.
  const bool is_positive = std::ranges::min(learnt) > 0;
  const double largest = format_of(value.type).max;
  return make_tensor(value.type, map_elements<double>(real.data, [&](double) {
                       if (random.chance(special_share)) return random.pick(special);
                       const double drawn = std::clamp(mean + spread * random.normal(), -largest, largest);
                       return is_positive ? std::abs(drawn) : drawn;
                     }));
}

Node disguised(Node node, Random& random) {
  if (domain_of(node.op) == ml_domain) return disguised_model(std::move(node), random);
  if (node.op == "Constant" &&
      (node.attributes.contains("value_string") || node.attributes.contains("value_strings")))
    throw Unsupported("strings are never generated");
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
    } else if (auto* integers = std::get_if<std::vector<std::int64_t>>(&attribute);
               integers != nullptr && node.op == "Constant") {
      const Tensor drawn = disguised(Tensor{Type::int64, integer_list(*integers)}, random);
      integers->assign(drawn.integers().begin(), drawn.integers().end());
    }
  }
  return node;
}

}  // namespace jostle
