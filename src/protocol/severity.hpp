#pragma once

#include "protocol/verdict.hpp"

namespace jostle {

/// The worst first. docs/findings.md says what each means.
enum class Severity : std::uint8_t { high, medium, low };

inline constexpr auto severity_names = std::to_array<std::string_view>({"high", "medium", "low"});

inline std::string_view format_as(Severity severity) {
  return severity_names[static_cast<std::size_t>(severity)];
}

/// A finding that was stored without one is `medium`.
inline Severity severity_named(std::string_view name) {
  return name == "high" ? Severity::high : (name == "low" ? Severity::low : Severity::medium);
}

inline void to_json(Json& json, Severity severity) { json = format_as(severity); }
inline void from_json(const Json& json, Severity& severity) {
  severity = severity_named(json.get<std::string>());
}

struct Grade {
  Severity severity = Severity::medium;
  /// It follows the word "since".
  std::string reason;

  /// For the merit of a finding's pattern.
  int merit() const { return 2 - static_cast<int>(severity); }
};

/// Of a failure that needs the `oddities`, such as "an empty tensor".
inline Grade grade_of(Verdict verdict, const Names& oddities) {
  if (!oddities.empty()) return {Severity::low, "it needs " + join_with_and(oddities)};
  if (verdict == Verdict::error) return {Severity::medium, "a valid, ordinary case is refused"};
  if (verdict == Verdict::timeout) return {Severity::medium, "a valid, ordinary case hangs"};
  if (verdict == Verdict::crash) return {Severity::high, "ordinary inputs crash it"};
  return {Severity::high, "ordinary inputs get a wrong answer, without any error"};
}

}  // namespace jostle
