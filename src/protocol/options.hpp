// An option is one entry. The command line, jostle.toml, completion, --resume, the cluster, Python and the
// reference page all read it, and code reads a value as `options[option::seed]`.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// How far an option's value goes.
enum class Scope : std::uint8_t {
  /// The command alone reads it.
  command,
  /// A run also keeps it until a resume gives another.
  remembered,
  /// Jobs get it, but no run stores it.
  job,
  /// Jobs get it, a run stores it, and a resume cannot change it.
  frozen,
};

/// What becomes of the files that an option names. A cluster is sent all but `none` and `output`.
enum class FileUse : std::uint8_t {
  none,
  /// They are only read, so a resume may look for them where they have been moved.
  data,
  /// The same, and a new place for these is taken to be that of the others too.
  main_data,
  /// They are run, so only the user may say where they are.
  code,
  output,
};

/// What a user wrote for each option, by `OptionEntry::key`.
using OptionWords = std::map<std::string, Names>;

/// The same for one.
struct Given {
  /// Such as "--seed".
  std::string name;
  /// Never empty.
  Names words;
};

struct OptionEntry;

/// What else is given to a command, as far as it changes what an option can do. Only the user's own flags
/// are among it.
struct Circumstances {
  OptionWords words;
  /// Whether the command runs programs in the sandbox.
  bool uses_sandbox = false;
  /// Whether the value is one that a run has stored, and not one of jostle.toml.
  bool is_stored = false;
  /// Whether it is a finding's. The job then refuses a number or a flag where an adapter takes a text.
  bool is_replayed = false;

  /// In lower case. Empty if the option is not given.
  std::string last(const OptionEntry& entry) const;
};

/// Why only the user may give this value to an option, as in "names a program". Empty if anyone may.
using Trust = std::string (*)(const std::string& value, const Circumstances& circumstances);

struct OptionRules {
  /// What holds if it is not given. The help says so.
  Json fallback;
  /// The usual values, for completion, and for the help in place of "{}".
  std::function<Names()> choices;
  bool repeats = false;
  /// Checks the words, and gives the value. Throws InputError. Without it they are taken as they are.
  std::function<Json(const Given&)> read;
  /// Without it, only the user may give the option.
  Trust trust = nullptr;
  FileUse files = FileUse::none;
  Scope scope = Scope::frozen;
  /// Under which the value is stored, if that is not the option's name.
  std::string key;
  bool is_required = false;
  /// The name of an option that cannot be given with it.
  std::string excludes;
};

struct OptionEntry : OptionRules {
  /// "--seed", or for a positional argument "MODEL".
  std::string name;
  /// What the help calls its value. Empty for a flag.
  std::string value_name;
  std::string help;
  /// Under which the help lists it, if not with the rest.
  std::string heading;
  bool takes_list = false;
  /// False if this command leaves its key in jostle.toml to the others.
  bool is_in_config = true;

  bool is_flag() const { return value_name.empty(); }
  bool is_positional() const { return !name.starts_with('-'); }
  /// Its name in jostle.toml.
  std::string config_key() const { return is_positional() ? key : name.substr(2); }
  /// With the choices and the default.
  std::string full_help() const;
  /// Throws InputError.
  Json value_of(const Names& words) const;
  /// As `Trust`.
  std::string power_of(const std::string& word, const Circumstances& circumstances) const;

  /// A copy, as one command explains it.
  OptionEntry as(std::string own_help) const;
};

/// The options of a command, or a group that several commands take whole.
struct OptionList : std::vector<OptionEntry> {
  OptionList() = default;
  /// A group with a heading of its own in the help.
  explicit OptionList(std::string own_heading) : heading(std::move(own_heading)) {}
  OptionList(const OptionEntry& entry) : vector{entry} {}  // NOLINT(google-explicit-constructor)
  /// An entry replaces an earlier one of its name.
  OptionList(std::initializer_list<OptionList> parts);

  /// Null if it has none of this key.
  const OptionEntry* find(const std::string& key) const;

  std::string heading;
};

/// Names the entry. Adds it to the `group`, unless that is null, and to those that `stored_option` knows.
void declare_option(OptionEntry& entry, const std::string& usage, OptionList* group);
/// The entry of a value that a job or a run has under this key. Null if there is none.
const OptionEntry* stored_option(const std::string& key);

/// An entry whose value is a `Value`. A command takes it by listing it, or its group.
template <class Value>
struct Option : OptionEntry {
  /// The `usage` is its name and what the help calls its value, as in "--seed N".
  Option(OptionList* group, const std::string& usage, std::string text, OptionRules rules)
      : OptionEntry{std::move(rules), "", "", std::move(text)} {
    takes_list = std::is_same_v<Value, Names>;
    declare_option(*this, usage, group);
  }
  Option(const std::string& usage, std::string text, OptionRules rules)
      : Option(nullptr, usage, std::move(text), std::move(rules)) {}
  /// One that no command takes, since Jostle itself gives it to jobs.
  explicit Option(const std::string& own_key, OptionRules rules = {.scope = Scope::job})
      : Option("--" + own_key, "", std::move(rules)) {}
};

/// The values that were given. As JSON it has only those that jobs get, by their keys.
class Options {
 public:
  bool has(const OptionEntry& entry) const { return part_for(entry).contains(entry.key); }
  /// Null if it was not given.
  Json json(const OptionEntry& entry) const { return part_for(entry).value(entry.key, Json()); }

  /// The value, or else the option's fallback, or else an empty one.
  template <class Value>
  Value operator[](const Option<Value>& entry) const {
    Json value = has(entry) ? json(entry) : entry.fallback;
    // Some lists store a single item by itself.
    if (entry.takes_list && value.is_string()) value = Json::array({value});
    return value.is_null() ? Value() : value.get<Value>();
  }

  template <class Value>
  std::optional<Value> find(const Option<Value>& entry) const {
    return has(entry) ? std::optional((*this)[entry]) : std::nullopt;
  }

  template <class Value>
  Options& set(const Option<Value>& entry, const std::type_identity_t<Value>& value) {
    return put(entry, value);
  }
  Options& put(const OptionEntry& entry, Json value);
  void erase(const OptionEntry& entry);
  /// Takes all that `more` has.
  void update(const Options& more);
  /// Without those that are not listed.
  Options only(const OptionList& listed) const;
  /// Only those that a run stores.
  Options frozen() const;

  bool operator==(const Options&) const = default;
  friend void to_json(Json& json, const Options& options) { json = options.for_jobs_; }
  friend void from_json(const Json& json, Options& options) {
    options.for_jobs_ = json.get<Json::object_t>();
  }

 private:
  const Json& part_for(const OptionEntry& entry) const {
    return entry.scope >= Scope::job ? for_jobs_ : own_;
  }

  Json for_jobs_ = Json::object();
  Json own_ = Json::object();
};

/// Reads the words that were given for each of the `listed`. Throws InputError.
Options read_options(const OptionList& listed, const OptionWords& words);
/// The words that would give a stored value.
Names words_of(const Json& value);

}  // namespace jostle
