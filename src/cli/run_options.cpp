#include "cli/run_options.hpp"

#include <random>

#include "campaign/defaults.hpp"
#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/grants.hpp"
#include "cli/moved_files.hpp"

namespace jostle {
namespace {

/// One that a run writes to, beside its own.
struct WrittenFolder {
  const char* fact;
  const char* option;
  std::optional<std::string> Sitting::* named;
};
constexpr std::array written_folders{WrittenFolder{"keep_corpus", "keep-corpus", &Sitting::kept_corpus},
                                     WrittenFolder{"save_mutants", "save-mutants", &Sitting::mutants_folder}};

void begin_run(Store& store, Json options) {
  options.erase("no-sandbox");
  options.emplace("seed", std::random_device()());
  store.set("options", options);
  // By this, `merge` knows a run that it is given twice.
  store.set("id", fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()()));
}

/// Throws InputError unless the run may go on with what it has stored.
void require_resumable(const Store& store, const Json& given, const Sitting& sitting) {
  const Json frozen = store.get("options");
  if (!store.get("parts").is_null())
    throw InputError("{}: a merged run cannot be resumed; resume its parts and merge again",
                     store.folder().string());
  if (fuzzer_of(frozen) != fuzzer_of(given))
    throw InputError("{}: the run is one of `fuzz {}`", store.folder().string(), fuzzer_of(frozen));
  const Json id = store.get("id");
  require_trusted(id, frozen, given, store.folder());
  for (const auto& [fact, option, named] : written_folders) {
    if (const Json path = store.get(fact); !path.is_null() && !(sitting.*named))
      require_trusted(id, {{option, path_from_json(path)}}, given, store.folder());
  }
  if (const Json entries = store.get("known_to_check");
      given.contains("no-sandbox") && !sitting.known && !entries.empty() && !was_granted(id, entries)) {
    throw InputError("{}: its known findings are yet to be run; with --no-sandbox, add --known again",
                     store.folder().string());
  }
}

/// The options that the run began with, which those that are `given` now must not contradict.
Json frozen_options(const Store& store, const Json& given, const Move& move) {
  const Json stored = store.get("options");
  Json frozen = move.of_options(stored);
  Json effective{{"target", "onnxruntime"},
                 {"strategy", "jostle"},
                 {"method", default_model_method},
                 {"criterion", default_model_criterion},
                 {"device", "cpu"}};
  effective.update(frozen);
  for (const auto& [name, value] : given.items()) {
    // The first must be asked for each time.
    if (name == "no-sandbox" || effective.value(name, Json()) == value) continue;
    if (!may_take_the_place(name, stored.value(name, Json()), value)) {
      throw InputError("{}: --{} cannot change on resume; the run began {}", store.folder().string(), name,
                       effective.contains(name) ? "with " + to_text(effective[name]) : "without it");
    }
    frozen[name] = value;
  }
  return frozen;
}

/// Stores what the run now has, as the user's own.
void settle(Store& store, const Json& options, const Sitting& sitting, const Move& move) {
  const Json id = store.get("id");
  store.set("options", options);
  grant(id, options);
  if (!move.describe().empty()) store.set("support", move.of(store.get("support")));
  for (const auto& [fact, option, member] : written_folders) {
    const std::optional<std::string>& named = sitting.*member;
    if (!named && store.get(fact).is_null()) continue;
    fs::path path = named ? fs::absolute(*named) : path_from_json(store.get(fact));
    // Someone else's run could choose where its files seem to have moved.
    if (!named && was_granted(id, {{option, path}})) path = move.of_folder(path);
    store.set(fact, path_to_json(path));
    grant(id, {{option, path}});
  }
  if (sitting.jobs) store.set("jobs", *sitting.jobs);
  if (!sitting.known) return;
  store.set("known_to_check", *sitting.known);
  grant(id, *sitting.known);
}

}  // namespace

Json take_up_run(Store& store, const Json& given, const Sitting& sitting) {
  const bool is_new = store.get("options").is_null();
  is_new ? begin_run(store, given) : require_resumable(store, given, sitting);
  const Json stored = store.get("options");
  const Move move = is_new ? Move() : Move(stored, given, store.folder());
  Json options = is_new ? stored : frozen_options(store, given, move);
  settle(store, options, sitting, move);
  // New paths are committed only once the set-up has found the same target and data there.
  if (options == stored) store.commit(store.totals().seconds, store.totals().cpu_seconds);
  if (const std::string note = move.describe(); !note.empty()) print_note(note);
  return options;
}

}  // namespace jostle
