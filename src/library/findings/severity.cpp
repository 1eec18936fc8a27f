#include "library/findings/severity.hpp"

#include <regex>

namespace jostle::library {
namespace {

struct Oddity {
  std::string words;
  std::regex pattern;
  /// Two ordinary things for its place. $1 is what the pattern matched before it.
  std::array<const char*, 2> ordinary;
  bool is_invalid = false;
};

const std::vector<Oddity>& oddities() {
  static const std::vector<Oddity> all{
      {"NaN or infinity",
       std::regex(R"(float\(['"][-+]?(nan|inf)['"]\)|\b(np|numpy|jnp|math|torch)\.(nan|inf)\b)"),
       {"1.5", "0.25"}},
      {"extreme values",
       std::regex(
           R"(([^\w.])(\d{7,}(\.\d*)?|[\d.]+e\+?(0?[7-9]|[1-9]\d+)|[\d.]+e-([2-9]\d|\d{3})|2 \*\* \d\d|\w+\.[fi]info\([\w.]+\)\.\w+)(?![\w.]))"),
       {"$013", "$01100"}},
      {"a rare type",
       std::regex(R"(([.'"])(int8|int16|uint16|uint32|uint64|short|char)\b(?!\())"),
       {"$1int64", "$1int32"}},
      {"a rare type", std::regex(R"(\.(short|char)\(\))"), {".long()", ".int()"}},
      {"a rare type",
       std::regex(R"(([.'"])(complex\d+|cfloat|cdouble|float8\w+|qu?int\w+)\b)"),
       {"$1float32", "$1float64"}},
      {"an empty tensor",
       std::regex(
           R"((\b(sample\(\d+, |(rand|randn|zeros|ones|empty|full|normal|standard_normal|uniform|reshape|expand)\(|randint\(-?\d+, \d+, |size=|shape=)[(\[]?(\d+, )*)0(?=[,)\]]))"),
       {"$012", "$013"}},
      {"an empty tensor", std::regex(R"(\[:0\])"), {"[:1]", "[:2]"}},
      {"an empty tensor",
       std::regex(R"((\b(tensor|array|constant|asarray)\(\[*)\[\])"),
       {"$1[1]", "$1[1, 2]"}},
      // The last statement is the call that fails.
      {"an argument of zero or less",
       std::regex(R"(((?:[(\[]|, |\b(?!dim|axis|axes)\w+=))(-\d+(\.\d+)?|0)(?=[,)\]][^\n]*$))"),
       {"$011", "$012"},
       true}};
  return all;
}

}  // namespace

Words oddities_in(const std::string& text, bool may_be_invalid) {
  Words found;
  for (const Oddity& each : oddities()) {
    if ((may_be_invalid || !each.is_invalid) && !contains(found, each.words) &&
        std::regex_search(text, each.pattern))
      found.push_back(each.words);
  }
  return found;
}

Words ordinary_texts(const std::string& text, bool may_be_invalid) {
  Words texts;
  for (const std::size_t way : {0, 1}) {
    std::string ordinary = text;
    for (const Oddity& each : oddities()) {
      // One match may hide the next.
      for (std::string before; (may_be_invalid || !each.is_invalid) && before != ordinary;)
        ordinary = std::regex_replace(before = ordinary, each.pattern, each.ordinary.at(way));
    }
    if (ordinary != text && !contains(texts, ordinary)) texts.push_back(std::move(ordinary));
  }
  return texts;
}

}  // namespace jostle::library
