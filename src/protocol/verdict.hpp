#pragma once

#include "protocol/message.hpp"

namespace jostle {

enum class Verdict : std::uint8_t {
  pass,
  wrong_result,
  wrong_shape,
  wrong_type,
  error,
  crash,
  timeout,
  unsupported,
  invalid,
  inconclusive,
  /// Nothing failed, but the reference judged only some of the nodes.
  partial,
};

inline constexpr auto verdict_names =
    std::to_array<std::string_view>({"pass", "wrong-result", "wrong-shape", "wrong-type", "error", "crash",
                                     "timeout", "unsupported", "invalid", "inconclusive", "partial"});

inline std::string_view format_as(Verdict verdict) {
  return verdict_names[static_cast<std::size_t>(verdict)];
}

/// A word that names none gives `invalid`.
inline Verdict verdict_named(std::string_view name) {
  const auto* const found = std::ranges::find(verdict_names, name);
  return found != verdict_names.end() ? static_cast<Verdict>(found - verdict_names.begin())
                                      : Verdict::invalid;
}

inline void to_json(Json& json, Verdict verdict) { json = format_as(verdict); }
inline void from_json(const Json& json, Verdict& verdict) {
  verdict = verdict_named(json.get<std::string>());
}

inline bool is_failure(Verdict verdict) {
  return verdict >= Verdict::wrong_result && verdict <= Verdict::timeout;
}
/// Whether the target gave no answer.
inline bool is_stop(Verdict verdict) { return verdict >= Verdict::error && verdict <= Verdict::timeout; }
inline bool is_success(Verdict verdict) { return verdict == Verdict::pass || verdict == Verdict::partial; }

/// What users are told of one case on one target.
struct CaseVerdict {
  Verdict verdict = Verdict::pass;
  std::string detail;
  /// Empty if the job's build names it.
  std::string target;
  /// For `partial`.
  int judged_nodes = 0;
  int nodes = 0;
  /// For a failure, whether it shows only with optimisation on.
  bool needs_optimizer = false;
  JOSTLE_MESSAGE(CaseVerdict, verdict, detail, target, judged_nodes, nodes, needs_optimizer)
};

}  // namespace jostle
