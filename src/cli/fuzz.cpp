#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/running.hpp"
#include "cli/runs.hpp"
#include "cli/verdicts.hpp"
#include "process/interrupt.hpp"
#include "report/digest.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

ExitStatus fuzz(const Front& front, const Options& written) {
  const bool resumes = written[option::resume];
  const Options given = front.complete_for_run(written, resumes);
  NewFolder dated;
  const fs::path folder = folder_of_run(given, front.traits.name, dated);
  Store store(folder, resumes);
  const std::int64_t attempts_before = store.totals().attempts();
  continue_run(store, given, budget_of(given));

  const History run = read_history(folder);
  fmt::print("{}", given[option::json] ? to_text(summary_json(run)) + "\n" : summary_text(run));
  fmt::print(given[option::json] ? stderr : stdout, "{}", advice_on_releases(run));
  if (interrupted()) return stopped_in(folder);
  front.after_summary(store);
  if (resumes && store.totals().attempts() == attempts_before)
    print_error("the run's budget was already spent; raise --time or --cases");
  const ExitStatus status = status_of({&run, 1});
  // An interrupted CI run must fail, or not, as it would have done uninterrupted.
  const bool fails = store[fact::is_gate] && Digest({&run, 1}).new_count() > 0;
  return fails ? ExitStatus::failure_seen : status;
}

}  // namespace

Command fuzz_command(const Front& front) {
  Command command = front.part_of("fuzz");
  command.name = "fuzz " + front.traits.name;
  command.options = {option::budget_group, option::run_group, command.options};
  command.run = std::bind_front(fuzz, std::cref(front));
  return command;
}

Command with_parts(Command command) {
  for (const Front* front : fronts()) {
    const Command part = front->part_of(command.name);
    command.options = {command.options, part.options};
    command.footer += part.footer;
  }
  return command;
}

}  // namespace jostle
