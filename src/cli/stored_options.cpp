#include "cli/stored_options.hpp"

#include <random>

#include "campaign/known_file.hpp"
#include "cli/commands.hpp"
#include "cli/grants.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"

namespace jostle {
namespace {

void begin_run(Store& store, const Options& given) {
  Options options = given.frozen();
  if (!options.has(option::seed)) options.set(option::seed, std::random_device()());
  store.set(fact::options, options);
  store.set(fact::id, fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()()));
}

/// As grants know the run. The first release gave it none.
Json id_of(const Store& store) { return store[Fact<Json>{fact::id.key}]; }

/// Throws InputError unless the run may go on with what it has stored.
void require_resumable(const Store& store, const Options& given, const OptionList& listed) {
  const Options frozen = store[fact::options];
  if (store.has(fact::parts))
    throw InputError("{}: a merged run cannot be resumed; resume its parts and merge again",
                     store.folder().string());
  if (frozen[option::fuzzer] != given[option::fuzzer])
    throw InputError("{}: the run is one of `fuzz {}`", store.folder().string(), frozen[option::fuzzer]);
  require_trusted(id_of(store), frozen, given, listed, store.folder());
  for (const OptionEntry& entry : listed) {
    if (const auto path = fact::of<RawPath>(entry); entry.files == FileUse::output && store.has(path))
      require_trusted(id_of(store), {{entry.key, store[path].string()}}, given, listed, store.folder());
  }
  if (const Json entries = store[fact::known_to_check]; given[option::no_sandbox] &&
                                                        !given.has(option::known) && !entries.empty() &&
                                                        !was_granted(id_of(store), entries)) {
    throw InputError("{}: its known findings are yet to be run; with --no-sandbox, add --known again",
                     store.folder().string());
  }
}

/// Stores the option's value, as the user's own.
void remember(Store& store, const OptionEntry& entry, const Options& given, const Move& move) {
  if (entry.files != FileUse::output) {
    if (given.has(entry)) store.set(fact::of(entry), given.json(entry));
    return;
  }
  const auto stored = fact::of<RawPath>(entry);
  if (!given.has(entry) && !store.has(stored)) return;
  fs::path path =
      given.has(entry) ? fs::absolute(given.json(entry).get<std::string>()) : fs::path(store[stored]);
  // Someone else's run could choose where its files seem to have moved.
  if (!given.has(entry) && was_granted(id_of(store), {{entry.key, path}})) path = move.of_folder(path);
  store.set(stored, path);
  grant(id_of(store), {{entry.key, path}});
}

}  // namespace

Options resumed_options(const Options& stored, const Options& given, const Move& move,
                        const fs::path& folder) {
  Options options = move.of_options(stored);
  for (const Json frozen = given.frozen(); const auto& [key, value] : frozen.items()) {
    const OptionEntry& entry = *stored_option(key);
    const Json effective = options.has(entry) ? options.json(entry) : entry.fallback;
    if (effective == value) continue;
    if (!may_take_the_place(entry, stored.json(entry), value)) {
      throw InputError("{}: --{} cannot change on resume; the run began {}", folder.string(),
                       entry.config_key(), effective.is_null() ? "without it" : "with " + to_text(effective));
    }
    options.put(entry, value);
  }
  return options;
}

Options take_up_run(Store& store, const Options& given) {
  OptionList listed = fuzz_command(front_of(given)).options;
  std::erase_if(listed, [](const OptionEntry& entry) { return entry.scope == Scope::command; });
  const Json known = given.has(option::known) ? Json(read_known_file(given[option::known])) : Json();
  const bool is_new = !store.has(fact::options);
  is_new ? begin_run(store, given) : require_resumable(store, given, listed);
  const Options stored = store[fact::options];
  const Move move = is_new ? Move() : Move(stored, given, store.folder());
  Options options = is_new ? stored : resumed_options(stored, given, move, store.folder());

  store.set(fact::options, options);
  grant(id_of(store), options);
  if (!move.describe().empty()) store.set(fact::support, move.of(store[fact::support]));
  for (const OptionEntry& entry : listed) {
    if (entry.scope == Scope::remembered) remember(store, entry, given, move);
  }
  if (!known.is_null()) {
    store.set(fact::known_to_check, known);
    grant(id_of(store), known);
  }
  // New paths are committed only once the set-up has found the same target and data there.
  if (options == stored) store.commit();
  if (const std::string note = move.describe(); !note.empty()) print_note(note);
  return options;
}

}  // namespace jostle
