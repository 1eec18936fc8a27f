#pragma once

#include <span>

#include "campaign/history.hpp"
#include "cli/output.hpp"
#include "protocol/job.hpp"

namespace jostle {

/// Judges cases one after another and prints a line for each, as `check` and `replay` do.
class VerdictPrinter {
 public:
  /// One that `replays` ends with totals, and shows the cases that ran on several targets as a table.
  explicit VerdictPrinter(bool json, bool replays = false) : json_(json), replays_(replays) {}

  /// Has the job judge what lies at the request's `path`, and prints the verdicts. A file that cannot be used
  /// gets an `invalid` line. With a `doubt`, a case that does not fail is `inconclusive` for that reason.
  template <class Request>
  void check(Job& job, const Request& request, const std::string& doubt = "") {
    const Build build = job.build();
    try {
      add(request.path, build, job.ask_about_file(request).verdicts, doubt);
    } catch (const InputError& error) {
      refuse(request.path, build.name, error.what());
    }
  }

  /// Prints a verdict whose JSON line has more `fields`.
  void add_with_fields(const std::string& name, const CaseVerdict& verdict, const Json& fields);
  /// For a mistake that is not about one file.
  void fail(const std::string& cause);
  /// Prints the `invalid` line of a file that cannot be used.
  void refuse(const std::string& name, const std::string& target, const std::string& cause);
  /// What is to be said after the totals, in place of any earlier remark.
  void set_remark(std::string text) { remark_ = std::move(text); }

  /// Prints any table and totals. Success needs a conclusive verdict on each target.
  ExitStatus finish();

 private:
  struct Tally {
    int failing = 0;
    int passing = 0;
    int unjudged = 0;
  };

  struct Column {
    int failing = 0;
    int fixed = 0;
    int regressions = 0;
  };

  void add(const std::string& name, const Build& build, std::vector<CaseVerdict> verdicts,
           const std::string& doubt);
  void print(const std::string& name, const CaseVerdict& line, bool names_target = false,
             const Json& fields = Json::object()) const;
  void count(const CaseVerdict& line);
  void add_row(const Build& build, const std::string& name, const std::vector<CaseVerdict>& verdicts);
  bool compares_releases() const;
  void print_totals() const;

  bool json_;
  bool replays_;
  Table table_;
  std::vector<Column> columns_;
  /// By target.
  std::map<std::string, Tally> tallies_;
  int unusable_ = 0;
  std::string remark_;
  ExitStatus status_ = ExitStatus::done;
};

/// `done`, unless a run judged too little. It then says why.
ExitStatus status_of(std::span<const History> runs);

}  // namespace jostle
