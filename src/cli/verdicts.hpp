#pragma once

#include <span>

#include "campaign/history.hpp"
#include "campaign/job.hpp"
#include "cli/tables.hpp"

namespace jostle {

/// Judges cases one after another and prints a line for each, as `check` and `replay` do.
class VerdictPrinter {
 public:
  /// One that `replays` ends with totals, and shows the cases that ran on several targets as a table.
  explicit VerdictPrinter(bool json, bool replays = false) : json_(json), replays_(replays) {}

  /// Judges the case at `path`, and prints it as `name`. A file that cannot be used gets an `invalid` line.
  /// `more` joins the request. With a `doubt`, a case that does not fail is `inconclusive` for that reason.
  void check(Job& job, const std::string& name, const fs::path& path, Json more = Json::object(),
             const std::string& doubt = "");
  /// Prints the `invalid` line of a file that cannot be used.
  void refuse(const std::string& name, const std::string& target, const std::string& cause);
  /// Prints any table and totals. Success needs a conclusive verdict on each target.
  ExitStatus finish();

 private:
  struct Tally {
    int failing = 0;
    int passing = 0;
    int unjudged = 0;
  };

  /// `line` has the fields of a job's verdict.
  void print(const std::string& name, const std::string& target, const Json& line,
             bool names_target = false) const;
  void add_row(const Json& builds, const std::string& name, const Json& verdicts);
  void print_totals() const;

  bool json_;
  bool replays_;
  Table table_;
  std::vector<int> failures_;
  /// By target.
  std::map<std::string, Tally> tallies_;
  int unusable_ = 0;
  ExitStatus status_ = ExitStatus::done;
};

/// `done`, unless a run judged too little. It then says why.
ExitStatus status_of(std::span<const History> runs);

}  // namespace jostle
