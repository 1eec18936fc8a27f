#include "campaign/history.hpp"

#include "base/errors.hpp"
#include "campaign/database.hpp"
#include "campaign/front.hpp"

namespace jostle {

const Front& History::front() const { return front_of(options); }

History read_history(const fs::path& folder) try {
  Snapshot snapshot(folder);
  SQLite::Database& database = snapshot.database();
  const Facts facts = read_facts(database);
  if (!facts.has(fact::options)) throw InputError("{}: the run never started", folder.string());
  History history{folder,
                  facts,
                  facts[fact::options],
                  facts[fact::build],
                  facts[fact::support],
                  read_totals(database, facts)};
  for_each_row(database, "SELECT first_case + 1, first_seconds FROM findings ORDER BY rowid",
               [&](SQLite::Statement& row) {
                 history.discoveries.push_back({row.getColumn(0).getInt64(), row.getColumn(1).getDouble()});
               });
  history.patterns = read_patterns(database);
  if (!history.totals.measures.is_null()) {
    for_each_row(database, "SELECT attempts, seconds, coverage, faults FROM timeline ORDER BY attempts",
                 [&](SQLite::Statement& row) {
                   history.timeline.push_back({{row.getColumn(0).getInt64(), row.getColumn(1).getDouble()},
                                               row.getColumn(2).getDouble(),
                                               row.getColumn(3).getInt64()});
                 });
    const Totals& now = history.totals;
    history.timeline.push_back(
        {{now.attempts(), now.seconds}, now.measures.at("coverage"), now.measures.at("faults")});
  }
  if (history.totals.coverage.empty()) return history;
  for_each_row(database, "SELECT signal, key, attempts, seconds FROM coverage", [&](SQLite::Statement& row) {
    history.coverage[row.getColumn(0).getString()].push_back(
        {row.getColumn(1).getInt64(), {row.getColumn(2).getInt64(), row.getColumn(3).getDouble()}});
  });
  return history;
} catch (const InputError&) {
  throw;
} catch (const SystemError&) {
  throw;
} catch (const std::exception& error) {
  throw damaged_database(folder, error);
}

std::vector<fs::path> find_runs(const fs::path& path) {
  if (Store::holds_run(path)) return {path};
  std::error_code error;
  std::vector<fs::path> runs;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    if (Store::holds_run(entry.path())) runs.push_back(entry.path());
  }
  if (runs.empty())
    throw InputError("{}: {}", path.string(), error ? error.message() : "neither a run nor a folder of runs");
  std::ranges::sort(runs);
  return runs;
}

}  // namespace jostle
