#include "campaign/fault_matcher.hpp"

namespace jostle {
namespace {

FaultMatcher::Ids match_signatures(const std::vector<Json>& known, const std::vector<Json>& others) {
  FaultMatcher::Ids by_signature;
  for (const Json& each : known) {
    for (const Json& signature : each.at("pattern").at("signatures"))
      by_signature.emplace(signature, each.at("id"));
  }
  FaultMatcher::Ids ids;
  for (const Json& each : others) {
    for (const Json& signature : each.at("pattern").at("signatures")) {
      if (by_signature.contains(signature)) ids.emplace(each.at("id"), by_signature.at(signature));
    }
  }
  return ids;
}

}  // namespace

FaultMatcher::Ids FaultMatcher::match(const std::vector<Json>& known, const std::vector<Json>& others) {
  // A model's ids come from the seeds' contents.
  if (fuzzer_ == "model" || known.empty()) return {};
  if (fuzzer_ == "library") return match_signatures(known, others);
  if (!job_) job_.emplace(Json{{"target", "recorded"}});
  while (true) {
    try {
      return job_->ask({{"action", "match"}, {"known", known}, {"others", others}}).header.at("ids");
    } catch (const JobDied& death) {
      if (!was_killed(death)) throw SystemError("findings could not be compared: {}", death.what());
    }
  }
}

}  // namespace jostle
