#pragma once

#include "campaign/history.hpp"
#include "report/page.hpp"

namespace jostle {

struct Entrant {
  std::string name;
  /// Without the seed of the repeat.
  Options options;
  /// For a control: the entrant whose run it takes something from. That one comes before it.
  std::string matches;
};

/// A fuzzer's part in `compare`.
class Comparison {
 public:
  struct Traits {
    /// Under which `--json` has an entrant's name.
    std::string name_key;
    int repeats = 1;
    /// Without a limit, that of `fuzz` holds.
    Budget budget;
  };

  explicit Comparison(Traits own) : traits(std::move(own)) {}
  virtual ~Comparison() = default;

  const Traits traits;

  /// Those that the options name or imply. A mistake must show now, and not when that entrant's turn comes,
  /// so this tries each. Throws InputError.
  virtual std::vector<Entrant> entrants_of(const Options& options) const = 0;
  /// For the entrant's run in `store`, which may have begun. `matched` is the summary of the run that it
  /// `matches`.
  virtual Options options_for(const Entrant& entrant, const Store& store, const Json& matched) const = 0;
  virtual Table table_of(const std::vector<History>& runs) const = 0;
};

}  // namespace jostle
