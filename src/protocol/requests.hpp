// What the main process may ask of any fuzzer's job. A fuzzer's own requests are in its front/requests.hpp.
#pragma once

#include "protocol/build.hpp"
#include "protocol/case_report.hpp"
#include "protocol/options.hpp"
#include "protocol/shard.hpp"
#include "protocol/tunables.hpp"
#include "protocol/verdict.hpp"

namespace jostle {

namespace message {

struct Done {
  JOSTLE_MESSAGE(Done)
};

/// The first request. It starts the target.
struct Open {
  using Reply = Build;
  Options options;
  JOSTLE_MESSAGE(Open, options)
};

struct Readiness {
  /// What has been learnt of the target, such as a table of what it supports. Only the fuzzer can read it.
  Json support;
  /// Whether new failures are to be looked into in the order of their cases.
  bool keeps_order = false;
  std::int64_t shard_size = 32;
  /// With `option::notes_reads`.
  std::vector<RawPath> files_read;
  JOSTLE_MESSAGE(Readiness, support, keeps_order, shard_size, files_read)
};

/// Makes the fuzzer. The job learns the `support` if that is null.
struct Prepare {
  using Reply = Readiness;
  Json support;
  JOSTLE_MESSAGE(Prepare, support)
};

/// As `Fuzzer::restore`.
struct Restore {
  using Reply = Done;
  FindingPatterns patterns;
  Json measures;
  Json journal;
  JOSTLE_MESSAGE(Restore, patterns, measures, journal)
};

/// As `Fuzzer::adopt`.
struct CorpusCase {
  Json note;
  Files files;
  JOSTLE_MESSAGE(CorpusCase, note)
};

/// Has one reply for each report. Between them the job may send `WantPatterns` and `Deposit`.
struct RunShards {
  using Reply = CaseReport;
  Shards shards;
  /// As `Supervisor::leads`.
  bool leads = true;
  /// What the job has not heard of yet.
  FindingPatterns patterns;
  std::vector<CorpusCase> corpus;
  JOSTLE_MESSAGE(RunShards, shards, leads, patterns, corpus)

  void for_each_folder(const auto& visit) {
    for (CorpusCase& each : corpus) visit(each.files);
  }
};

/// As `Supervisor::catch_up`. The main process answers with `NewPatterns`.
struct WantPatterns {
  JOSTLE_MESSAGE(WantPatterns)
};

struct NewPatterns {
  FindingPatterns patterns;
  JOSTLE_MESSAGE(NewPatterns, patterns)
};

/// As `Supervisor::deposit`.
struct Deposit {
  Files files;
  std::int64_t index = 0;
  JOSTLE_MESSAGE(Deposit, index)
};

struct Case {
  std::int64_t index = 0;
  Files files;
  JOSTLE_MESSAGE(Case, index)
};

/// As `Fuzzer::case_at`.
struct MakeCase {
  using Reply = Case;
  std::int64_t index = 0;
  JOSTLE_MESSAGE(MakeCase, index)
};

struct Verdicts {
  /// One for each target.
  std::vector<CaseVerdict> verdicts;
  JOSTLE_MESSAGE(Verdicts, verdicts)
};

/// Runs the finding in a folder again.
struct Replay {
  using Reply = Verdicts;
  RawPath path;
  /// Fields that take the place of those in its finding.json.
  Json changes = Json::object();
  JOSTLE_MESSAGE(Replay, path, changes)
};

struct SettingList {
  std::vector<Tunable> settings;
  JOSTLE_MESSAGE(SettingList, settings)
};

/// The keys of --set.
struct ListSettings {
  using Reply = SettingList;
  JOSTLE_MESSAGE(ListSettings)
};

// A job may send these before any reply.

/// One line for the user.
struct Note {
  std::string text;
  JOSTLE_MESSAGE(Note, text)
};

/// If the job dies before its next message, this file of the user's is to blame.
struct Reading {
  RawPath path;
  JOSTLE_MESSAGE(Reading, path)
};

/// In place of the reply.
struct Refusal {
  enum class Cause : std::uint8_t { input, system, unexpected };
  Cause cause = Cause::unexpected;
  std::string text;
  JOSTLE_MESSAGE(Refusal, cause, text)
};

}  // namespace message

}  // namespace jostle
