#pragma once

#include "campaign/job.hpp"

namespace jostle {

/// Judges cases one after another and prints a line for each, as `check` and `replay` do.
class VerdictPrinter {
 public:
  explicit VerdictPrinter(bool json) : json_(json) {}

  /// Judges the case at `path`, and prints it as `name`. A file that cannot be used gets an `invalid` line.
  void check(Job& job, const std::string& name, const fs::path& path);
  /// Prints the `invalid` line of a file that cannot be used.
  void refuse(const std::string& name, const std::string& target, const std::string& cause);
  ExitStatus status() const { return status_; }

 private:
  void print(const std::string& name, const std::string& target, const std::string& verdict,
             const std::string& detail) const;

  bool json_;
  ExitStatus status_ = ExitStatus::done;
};

/// The error for a user's file that took its job down.
InputError fatal_file(const fs::path& path, const JobDied& death);

}  // namespace jostle
