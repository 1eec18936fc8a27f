#include "library/compiled/known_faults.hpp"

#include <fmt/ranges.h>

namespace jostle::library {
namespace {

/// From this share of the programs with its features, a fault is nearly always avoided.
constexpr double common_rate = 0.2;
/// The feature of a program that needs a guard.
constexpr const char* change = "a change between calls";

std::string symptom_word(const Fault& fault) {
  return fault.evidence.value("aspect", "") == "alias" ? "alias" : fmt::to_string(fault.verdict);
}

bool is_about_kernel(const std::string& error) { return !mentions(error, " in "); }

/// A wrong type or shape may show further on as a wrong value.
bool are_akin(const std::string& symptom, const std::string& other) {
  return symptom == other || (symptom.starts_with("wrong") && other.starts_with("wrong"));
}

}  // namespace

FaultPattern FaultPattern::of(const Diagnosis& diagnosis) {
  FaultPattern pattern{diagnosis.stage(), symptom_word(diagnosis.fault), error_signature(diagnosis.fault),
                       diagnosis.part, diagnosis.features()};
  // Which error it is hardly matters if the program would have caught it.
  const bool is_dynamos_own =
      pattern.error.starts_with("AssertionError") || pattern.error.starts_with("InternalTorchDynamoError");
  if (!pattern.error.empty() && pattern.stage == "dynamo" && !is_dynamos_own &&
      (pattern.features.contains("try") || pattern.features.contains("with")))
    pattern.error = "an exception that the program catches escapes in dynamo";
  // Nor does it matter which special method has no guard.
  if (constexpr const char* unguarded = "a replaced special method"; pattern.features.contains(unguarded))
    pattern.features = {change, unguarded};
  pattern.signatures = {
      is_about_kernel(pattern.error)
          ? fmt::format("{} in {} of {}", pattern.symptom, pattern.stage, fmt::join(pattern.features, ", "))
          : pattern.error};
  return pattern;
}

bool FaultPattern::covers(const FaultPattern& other) const {
  if (part.starts_with("pattern: ") && part == other.part) return true;
  if (error != other.error) return false;
  if (!is_about_kernel(error)) return true;
  if (stage != other.stage) return false;
  if (stage == "dynamo" && features.contains(change) != other.features.contains(change)) return false;
  // A lowering may only end a fusion, which changes no type or shape. Many patterns are one pass.
  const bool is_about_form = symptom == "wrong-type" || symptom == "wrong-shape";
  const bool names_cause =
      !part.empty() && (is_about_form || !part.starts_with("lowerings")) && !mentions(part, "pattern");
  // One pass has many ways to spoil a value.
  const bool is_related = symptom != "wrong-result" || !mentions(part, "passes") ||
                          std::ranges::find_first_of(features, other.features) != features.end();
  if (names_cause && is_related && part == other.part && symptom == other.symptom) return true;
  // What has no feature would cover everything.
  if (features.empty() != other.features.empty()) return false;
  // Python's numbers show a wrong type as a wrong value, and tensors as a wrong type.
  const bool is_alike = stage == "dynamo" && are_akin(symptom, other.symptom);
  // A kernel's stray access may also end the process.
  const bool is_stray = stage == "inductor" && symptom == "wrong-result" && other.symptom == "crash";
  return (symptom == other.symptom || is_alike || is_stray) &&
         std::ranges::includes(other.features, features);
}

void KnownFaults::add(const std::string& id, const FaultPattern& pattern) {
  if (std::ranges::none_of(entries_, [&](const Entry& each) {
        return each.pattern.features == pattern.features && each.pattern.signatures == pattern.signatures;
      }))
    entries_.push_back({id, pattern});
}

const KnownFaults::Entry* KnownFaults::match(const FaultPattern& reduced) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& each) {
    return each.pattern.covers(reduced) && (!each.id.empty() || each.pattern.features == reduced.features);
  });
  if (found == entries_.end()) return nullptr;
  ++found->repeats;
  return &*found;
}

std::string KnownFaults::narrower_than(const FaultPattern& reduced) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& each) {
    return !each.id.empty() && reduced.covers(each.pattern) &&
           (each.pattern.symptom != "crash" || reduced.symptom == "crash");
  });
  return found != entries_.end() ? found->id : "";
}

const KnownFaults::Entry* KnownFaults::match_error(const Fault& fault) {
  const std::string error = error_signature(fault);
  return is_about_kernel(error) ? nullptr : match({.error = error});
}

KnownFaults::Entry* KnownFaults::suspect(const std::set<std::string>& features, const Fault& fault) {
  Entry* likeliest = nullptr;
  double best = common_rate;
  for (Entry& each : entries_) {
    const double rate = each.repeats / each.programs;
    if (rate < best || !each.is_in(features) || each.pattern.error != error_signature(fault) ||
        !are_akin(each.pattern.symptom, symptom_word(fault)))
      continue;
    likeliest = &each;
    best = rate;
  }
  return likeliest;
}

void KnownFaults::count_program(const std::set<std::string>& features) {
  for (Entry& each : entries_) each.programs += each.is_in(features) ? 1 : 0;
}

bool KnownFaults::avoids(const std::set<std::string>& before, const std::set<std::string>& after,
                         Random& random) const {
  return std::ranges::any_of(entries_, [&](const Entry& each) {
    return each.is_in(after) && !each.is_in(before) &&
           random.chance(0.97 * std::min(each.repeats / each.programs / common_rate, 1.0));
  });
}

}  // namespace jostle::library
