#pragma once

#include "library/compiled/file_triage.hpp"
#include "library/grow/grower.hpp"

namespace jostle::library {

struct FileSettings : TriageSettings {
  std::uint64_t seed = 0;
  /// The most that a program has.
  int steps = 12;
  /// Each is empty for all.
  Words tiers, dimensions;
  /// Program files, which are the first cases.
  Words given;
  bool tries_dynamic = true;
  /// Hears why one of those could not be judged.
  std::function<void(std::size_t index, const std::string& cause)> on_unjudged;
};

/// A case is one grown program file, in one tier.
class FileFuzzer final : public Fuzzer {
 public:
  /// `support` is from `Judge::describe`. Throws InputError.
  FileFuzzer(Judge& judge, const Json& support, const FileSettings& settings);

  void learn(const std::string& id, const Json& pattern) override;
  CaseReport run_cases(std::int64_t index, std::int64_t end, Supervisor& supervisor) override;
  Files case_at(std::int64_t index) override;
  /// Judges a program file from elsewhere, with static and with symbolic sizes.
  void judge_given(const std::string& text, std::int64_t index, Supervisor& supervisor, CaseReport& report);

 private:
  struct Tier {
    std::string name;
    /// Of the time, before anything has been found.
    double share;
    Mixture mixture;
    /// How many times shorter than the usual its programs are.
    int brevity = 1;
    double seconds = 0;
    double programs = 0;
    double findings = 0;
  };

  Tier& choose_tier(Random& random);
  Grown grow(const Tier& tier, Random& random);
  /// Whether it passes.
  bool judge(const Program& program, Way way, std::int64_t index, Supervisor& supervisor, CaseReport& report);

  Judge& judge_;
  FileSettings settings_;
  Rules rules_;
  Grower grower_;
  FileTriage triage_;
  std::vector<Tier> tiers_;
  /// By signal and name, the places in the support's lists of what this job has not reached.
  std::map<std::string, std::map<std::string, std::int64_t>> unreached_;
};

}  // namespace jostle::library
