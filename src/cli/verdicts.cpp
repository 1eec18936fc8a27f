#include "cli/verdicts.hpp"

#include "cli/commands.hpp"

namespace jostle {

void VerdictPrinter::check(Job& job, const std::string& name, const fs::path& path, bool locates) {
  const std::string target = job.build().at("name");
  try {
    const Json reply =
        job.ask({{"action", "check"}, {"path", path_to_json(path)}, {"locates", locates}}).header;
    const Json verdicts = reply.value("verdicts", Json::array({reply}));
    const bool in_table = tabulates_ && verdicts.size() > 1;
    if (in_table) add_row(job.build().at("targets"), fs::path(name).filename(), verdicts);
    for (const Json& each : verdicts) {
      if (!in_table)
        print(name, each.value("target", target), each.at("verdict"), each.at("detail"), verdicts.size() > 1);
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

ExitStatus VerdictPrinter::finish() {
  if (table_.rows.empty()) return status_;
  std::vector<std::string>& totals =
      table_.rows.emplace_back(1, fmt::format("Failing, of {}", table_.rows.size()));
  for (const int count : failures_) totals.push_back(std::to_string(count));
  print_table(table_);
  return status_;
}

void VerdictPrinter::refuse(const std::string& name, const std::string& target, const std::string& cause) {
  print(name, target, "invalid", json_ ? one_line(cause, 2000) : "");
  print_error(cause);
  status_ = ExitStatus::bad_input;
}

void VerdictPrinter::print(const std::string& name, const std::string& target, const std::string& verdict,
                           const std::string& detail, bool names_target) const {
  if (json_) {
    fmt::print("{{\"case\": {}, \"target\": {}, \"verdict\": {}, \"detail\": {}}}\n", to_text(name),
               to_text(target), to_text(verdict), to_text(detail));
  } else {
    fmt::print("{:<12}  {}{}{}{}\n", verdict, one_line(name, 4096),
               names_target ? " on " + one_line(target) : "", detail.empty() ? "" : ": ", printable(detail));
  }
  std::fflush(stdout);
}

}  // namespace jostle
