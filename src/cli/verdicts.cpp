#include "cli/verdicts.hpp"

#include "cli/output.hpp"
#include "report/digest.hpp"
#include "setup/releases.hpp"

namespace jostle {
namespace {

/// That of the latest older release of the same target that could judge the case.
Verdict verdict_before(std::size_t column, const Build& build, const std::vector<CaseVerdict>& verdicts) {
  const Build* latest = nullptr;
  Verdict verdict = Verdict::inconclusive;
  for (std::size_t other = 0; other < build.targets.size(); ++other) {
    const Build& each = build.targets[other];
    const Verdict seen = verdicts[other].verdict;
    if (each.name != build.targets[column].name || !is_older(each.version, build.targets[column].version) ||
        (seen != Verdict::pass && !is_failure(seen)) ||
        (latest != nullptr && is_older(each.version, latest->version)))
      continue;
    latest = &each;
    verdict = seen;
  }
  return verdict;
}

}  // namespace

void VerdictPrinter::add(const std::string& name, const Build& build, std::vector<CaseVerdict> verdicts,
                         const std::string& doubt) {
  const bool in_table = replays_ && !json_ && verdicts.size() > 1;
  for (CaseVerdict& each : verdicts) {
    if (!doubt.empty() && is_success(each.verdict))
      each = {Verdict::inconclusive, one_line(doubt), each.target};
    if (each.target.empty()) each.target = build.name;
    if (!in_table) print(name, each, verdicts.size() > 1);
    count(each);
  }
  if (in_table) add_row(build, fs::path(name).filename(), verdicts);
}

void VerdictPrinter::count(const CaseVerdict& line) {
  Tally& tally = tallies_[line.target];
  ++(is_failure(line.verdict) ? tally.failing : (is_success(line.verdict) ? tally.passing : tally.unjudged));
  if (is_failure(line.verdict)) status_ = std::max(status_, ExitStatus::failure_seen);
}

void VerdictPrinter::add_with_fields(const std::string& name, const CaseVerdict& verdict,
                                     const Json& fields) {
  print(name, verdict, /*names_target=*/false, fields);
  count(verdict);
}

void VerdictPrinter::add_row(const Build& build, const std::string& name,
                             const std::vector<CaseVerdict>& verdicts) {
  table_.header = {"Finding"};
  for (const Build& each : build.targets) table_.header.push_back(each.label);
  columns_.resize(verdicts.size());
  std::vector<std::string>& row = table_.rows.emplace_back(1, one_line(name));
  for (std::size_t column = 0; column < verdicts.size(); ++column) {
    const Verdict now = verdicts[column].verdict;
    const Verdict before = verdict_before(column, build, verdicts);
    const bool is_fixed = is_failure(before) && now == Verdict::pass;
    const bool is_regression = before == Verdict::pass && is_failure(now);
    columns_[column].failing += is_failure(now) ? 1 : 0;
    columns_[column].fixed += is_fixed ? 1 : 0;
    columns_[column].regressions += is_regression ? 1 : 0;
    row.push_back(fmt::format("{}{}", now, is_fixed ? " (fixed)" : (is_regression ? " (regression)" : "")));
  }
}

bool VerdictPrinter::compares_releases() const {
  return std::ranges::any_of(columns_, [](const Column& each) { return each.fixed + each.regressions > 0; });
}

void VerdictPrinter::print_totals() const {
  // A release from before the fault passes, and has fixed nothing.
  const char* passes = compares_releases() ? "passing" : "fixed";
  for (const auto& [target, tally] : tallies_) {
    fmt::print(json_ ? stderr : stdout, "Of {} on {}: {} still failing, {} {}, {} not judged.\n",
               counted(tally.failing + tally.passing + tally.unjudged, "finding"), one_line(target),
               tally.failing, tally.passing, passes, tally.unjudged);
  }
  if (unusable_ > 0 && !tallies_.empty())
    fmt::print(json_ ? stderr : stdout, "{} more could not be read.\n", unusable_);
  if (!remark_.empty()) fmt::print(json_ ? stderr : stdout, "{}\n", printable(remark_));
}

ExitStatus VerdictPrinter::finish() {
  if (!table_.rows.empty()) {
    const auto add_total = [&](const std::string& name, int Column::* count) {
      std::vector<std::string>& row = table_.rows.emplace_back(1, name);
      for (const Column& column : columns_) row.push_back(std::to_string(column.*count));
    };
    add_total(fmt::format("Failing, of {}", table_.rows.size()), &Column::failing);
    if (compares_releases()) {
      add_total("Fixed", &Column::fixed);
      add_total("Regressions", &Column::regressions);
    }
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

void VerdictPrinter::fail(const std::string& cause) {
  print_error(cause);
  status_ = ExitStatus::bad_input;
}

void VerdictPrinter::refuse(const std::string& name, const std::string& target, const std::string& cause) {
  print(name, {Verdict::invalid, json_ ? one_line(cause, 2000) : "", target});
  fail(cause);
  ++unusable_;
}

void VerdictPrinter::print(const std::string& name, const CaseVerdict& line, bool names_target,
                           const Json& fields) const {
  const auto& [verdict, detail, target, judged_nodes, nodes, needs_optimizer] = line;
  if (json_) {
    std::string more;
    for (const auto& [key, value] : fields.items())
      more += fmt::format(", {}: {}", to_text(key), to_text(value));
    fmt::print("{{\"case\": {}, \"target\": {}, \"verdict\": \"{}\", \"detail\": {}{}{}}}\n", to_text(name),
               to_text(target), verdict, to_text(detail),
               verdict == Verdict::partial
                   ? fmt::format(R"(, "judged_nodes": {}, "nodes": {})", judged_nodes, nodes)
                   : "",
               more);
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
