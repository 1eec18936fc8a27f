#include "cli/verdicts.hpp"

#include "cli/commands.hpp"
#include "report/digest.hpp"

namespace jostle {

void VerdictPrinter::check(Job& job, const std::string& name, const fs::path& path, Json more,
                           const std::string& doubt) {
  const std::string target = job.build().at("name");
  try {
    more.update({{"action", "check"}, {"path", path_to_json(path)}});
    const Json reply = job.ask(more).header;
    Json verdicts = reply.value("verdicts", Json::array({reply}));
    const auto passes = [](const Json& each) {
      return each.at("verdict") == "pass" || each.at("verdict") == "partial";
    };
    for (Json& each : verdicts) {
      if (!doubt.empty() && passes(each))
        each.update({{"verdict", "inconclusive"}, {"detail", one_line(doubt)}});
    }
    const bool in_table = replays_ && !json_ && verdicts.size() > 1;
    if (in_table) add_row(job.build().at("targets"), fs::path(name).filename(), verdicts);
    for (const Json& each : verdicts) {
      const std::string own = each.value("target", target);
      if (!in_table) print(name, own, each, verdicts.size() > 1);
      Tally& tally = tallies_[own];
      ++(each.at("failed") ? tally.failing : (passes(each) ? tally.passing : tally.unjudged));
      if (each.at("failed")) status_ = std::max(status_, ExitStatus::failure_seen);
    }
  } catch (const InputError& error) {
    refuse(name, target, error.what());
  } catch (const JobDied& death) {
    refuse(name, target, fatal_file(path, death).what());
  }
}

void VerdictPrinter::add_row(const Json& builds, const std::string& name, const Json& verdicts) {
  table_.header = {"Finding"};
  for (const Json& build : builds) table_.header.push_back(build.at("label"));
  failures_.resize(verdicts.size());
  std::vector<std::string>& row = table_.rows.emplace_back(1, one_line(name));
  for (const Json& each : verdicts) {
    failures_[row.size() - 1] += each.at("failed") ? 1 : 0;
    row.push_back(each.at("verdict"));
  }
}

void VerdictPrinter::print_totals() const {
  for (const auto& [target, tally] : tallies_) {
    fmt::print(json_ ? stderr : stdout, "Of {} on {}: {} still failing, {} fixed, {} not judged.\n",
               counted(tally.failing + tally.passing + tally.unjudged, "finding"), one_line(target),
               tally.failing, tally.passing, tally.unjudged);
  }
  if (unusable_ > 0 && !tallies_.empty())
    fmt::print(json_ ? stderr : stdout, "{} more could not be read.\n", unusable_);
}

ExitStatus VerdictPrinter::finish() {
  if (!table_.rows.empty()) {
    std::vector<std::string>& totals =
        table_.rows.emplace_back(1, fmt::format("Failing, of {}", table_.rows.size()));
    for (const int count : failures_) totals.push_back(std::to_string(count));
    print_table(table_);
  }
  if (replays_) print_totals();
  if (status_ != ExitStatus::done) return status_;
  if (tallies_.empty()) print_error("nothing was judged");
  ExitStatus status = tallies_.empty() ? ExitStatus::nothing_judged : ExitStatus::done;
  std::fflush(stdout);
  for (const auto& [target, tally] : tallies_) {
    if (tally.passing > 0) continue;
    print_error(fmt::format("nothing was judged on {}: no verdict there is conclusive", target));
    status = ExitStatus::nothing_judged;
  }
  return status;
}

void VerdictPrinter::refuse(const std::string& name, const std::string& target, const std::string& cause) {
  print(name, target, {{"verdict", "invalid"}, {"detail", json_ ? one_line(cause, 2000) : ""}});
  print_error(cause);
  status_ = ExitStatus::bad_input;
  ++unusable_;
}

void VerdictPrinter::print(const std::string& name, const std::string& target, const Json& line,
                           bool names_target) const {
  const std::string verdict = line.at("verdict");
  const std::string detail = line.at("detail");
  if (json_) {
    std::string counts;
    for (const char* key : {"judged_nodes", "nodes"}) {
      if (line.contains(key)) counts += fmt::format(", \"{}\": {}", key, to_text(line.at(key)));
    }
    fmt::print("{{\"case\": {}, \"target\": {}, \"verdict\": {}, \"detail\": {}{}}}\n", to_text(name),
               to_text(target), to_text(verdict), to_text(detail), counts);
  } else {
    fmt::print("{:<12}  {}{}{}{}\n", verdict, one_line(name, 4096),
               names_target ? " on " + one_line(target) : "", detail.empty() ? "" : ": ", printable(detail));
  }
  std::fflush(stdout);
}

ExitStatus status_of(std::span<const History> runs) {
  const Digest digest(runs);
  std::fflush(stdout);
  for (const std::string& shortfall : digest.shortfalls) print_error("too little was judged on " + shortfall);
  return digest.shortfalls.empty() ? ExitStatus::done : ExitStatus::nothing_judged;
}

}  // namespace jostle
