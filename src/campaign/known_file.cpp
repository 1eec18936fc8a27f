#include "campaign/known_file.hpp"

#include "base/home.hpp"
#include "base/paths.hpp"
#include "base/toml_file.hpp"
#include "campaign/finding_folders.hpp"
#include "campaign/front.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

constexpr const char* patterns_name = "patterns.json";
constexpr const char* preamble =
    "# Findings that do not fail a run: jostle fuzz ... --known THIS_FILE --fail-on-findings\n"
    "# `jostle accept` adds entries. Delete one, with its `case` folder, once it is fixed.\n";

/// What the runs know of their findings. Each is read once.
class Runs {
 public:
  /// Null if the folder is no run.
  const Json* read(const fs::path& folder) {
    const auto [entry, is_new] = patterns_.try_emplace(fs::canonical(folder));
    if (is_new && Store::holds_run(entry->first)) {
      const History run = read_history(folder);
      entry->second = Json::object();
      for (const auto& [id, pattern] : run.patterns) entry->second[id].push_back(pattern);
      std::ranges::copy(run.front().accuracies_of(run), std::back_inserter(accuracies));
    }
    return entry->second.is_null() ? nullptr : &entry->second;
  }

  /// Those of the run that a finding lies in, or else those that were copied with it.
  Json patterns_of(const fs::path& folder, const std::string& id) {
    if (const Json* all = read(folder / ".." / "..")) return all->value(id, Json::array());
    Json patterns = Json::array();
    for (const FindingPattern& each : KnownEntry{.id = id, .folder = folder}.patterns())
      patterns.push_back(each.pattern);
    return patterns;
  }

  std::vector<Accuracy> accuracies;

 private:
  /// By run, and then by id.
  std::map<fs::path, Json> patterns_;
};

void add_table(std::string& text, std::string_view name,
               const std::vector<std::pair<const char*, Json>>& fields) {
  text += fmt::format("{}\n[[{}]]\n", text.empty() || text.ends_with('\n') ? "" : "\n", name);
  for (const auto& [key, value] : fields) {
    // JSON's escapes are TOML's too, but TOML also forbids a bare DEL.
    if (to_text(value) != R"("")")
      text += fmt::format("{} = {}\n", key, replaced(to_text(value), "\x7f", "\\u007f"));
  }
}

void add_accuracy(std::string& text, std::vector<Accuracy>& listed, const Accuracy& accuracy) {
  listed.push_back(accuracy);
  add_table(text, "accuracy",
            {{"input", accuracy.input},
             {"classes", accuracy.classes},
             {"labelled", accuracy.labelled},
             {"correct", accuracy.correct},
             {"classes_given", accuracy.classes_given},
             {"against", accuracy.against > 0 ? Json(accuracy.against) : Json("")}});
}

Accuracy checked_accuracy(const Json& table, const fs::path& file) {
  try {
    Accuracy accuracy = table;
    if (accuracy.classes > 0 && !accuracy.input.empty() && accuracy.correct >= 0 &&
        accuracy.correct <= accuracy.labelled)
      return accuracy;
  } catch (const Json::exception&) {
    // Refused below.
  }
  throw InputError(
      "{}: an accuracy needs its `input` and `classes`, and how many were `correct` of the `labelled`",
      file.string());
}

std::vector<Json> tables_of(const Json& document, const char* name) {
  const Json listed = document.value(name, Json::array());
  return listed.is_array() ? listed : Json::array({listed});
}

}  // namespace

FindingPatterns KnownEntry::patterns() const {
  const fs::path file = folder / patterns_name;
  if (std::error_code error; folder.empty() || !fs::exists(file, error)) return {};
  const Json stored = Json::parse(decode_text(read_file(file, 1 << 24)), nullptr, /*allow_exceptions=*/false);
  if (!stored.is_array() || !std::ranges::all_of(stored, &Json::is_object))
    throw InputError("{}: damaged; delete it, or accept the finding again", file.string());
  FindingPatterns all;
  for (const Json& pattern : stored) all.push_back({id, pattern});
  return all;
}

Acceptance KnownEntry::as_acceptance(KnownState state) const {
  const Front* front = find_front(fuzzer);
  const bool is_partial = front != nullptr && !kind.empty() && kind != front->traits.worst_kind;
  return {id, reason, link, state, is_partial ? front->traits.worst_kind : ""};
}

std::vector<KnownEntry> read_known_file(const fs::path& file) {
  const Json document = read_toml(file);
  for (const auto& [key, value] : document.items()) {
    if (key != "finding" && key != "accuracy")
      throw InputError("{}: unknown key '{}'; write each entry under [[finding]]", file.string(), key);
  }
  std::vector<KnownEntry> entries;
  for (const Json& entry : tables_of(document, "finding")) {
    const auto text = [&](const char* key) -> std::string {
      const Json value = entry.is_object() ? entry.value(key, Json("")) : Json("");
      return value.is_string() ? value.get<std::string>() : to_text(value);
    };
    const std::string id = lower_case(one_line(text("id")));
    if (id.empty()) throw InputError("{}: finding {} has no id", file.string(), entries.size() + 1);
    entries.push_back({id, text("reason"), one_line(text("link"), 2000), lower_case(one_line(text("fuzzer"))),
                       one_line(text("target")),
                       text("case").empty() ? "" : file.parent_path() / text("case"),
                       lower_case(one_line(text("kind")))});
  }
  for (const Json& table : tables_of(document, "accuracy"))
    entries.push_back({.accuracy = checked_accuracy(table, file)});
  return entries;
}

fs::path copies_folder_of(fs::path file) {
  return file.has_extension() ? file.replace_extension() : file.concat("-cases");
}

std::vector<std::string> accept_findings(const fs::path& file, const std::vector<fs::path>& folders,
                                         const std::vector<fs::path>& runs, const std::string& reason,
                                         const std::string& link) {
  const fs::path home = fs::absolute(file).parent_path();
  create_output_folder(home);
  if (!stays_in(file, home)) require_no_link(file);
  FolderLock lock;
  lock.take(home, /*waits=*/true);
  std::set<std::string> ids;
  // Those of them that cover every kind.
  std::set<std::string> wholly;
  std::vector<Accuracy> accuracies;
  std::string text = preamble;
  std::error_code error;
  const bool exists = fs::exists(file, error);
  if (exists) {
    for (const KnownEntry& entry : read_known_file(file)) {
      if (entry.id.empty()) accuracies.push_back(entry.accuracy);
      ids.insert(entry.id);
      if (entry.as_acceptance({}).except.empty()) wholly.insert(entry.id);
    }
    text = with_plain_line_ends(decode_text(read_file(file)));
  }

  const fs::path cases = copies_folder_of(file).filename();
  const std::size_t size_before = text.size();
  Runs sources;
  for (const fs::path& run : runs) sources.read(run);
  std::map<std::string, Files> copies;
  std::vector<std::string> added;
  for (const fs::path& folder : folders) {
    const Record record = read_unlinked_record(folder);
    const std::string& id = record.id;
    if (!is_plain_name(id)) throw InputError("{}: finding.json has no usable id", folder.string());
    const Front& front = front_named(record.fuzzer);
    const std::string kind = front.traits.worst_kind.empty() ? "" : record.kind;
    const bool is_worse =
        !kind.empty() && kind == front.traits.worst_kind && wholly.insert(lower_case(id)).second;
    if (!ids.insert(lower_case(id)).second && !is_worse) continue;
    require_room_for_copy(home / cases / id);
    added.push_back(id);
    copies[id] = public_copy(folder, record);
    copies[id][patterns_name] = without_home(to_text(sources.patterns_of(folder, id))) + "\n";
    add_table(text, "finding",
              {{"id", id},
               {"title", one_line(without_home(front.public_title(record)))},
               {"reason", reason},
               {"link", link},
               {"fuzzer", record.fuzzer},
               {"target", record.target},
               {"kind", kind},
               {"case", cases / id}});
    if (kind == low_accuracy)
      add_accuracy(text, accuracies, checked_accuracy(record.fields.value("accuracy", Json()), folder));
  }
  for (const Accuracy& own : sources.accuracies) {
    const auto last =
        std::find_if(accuracies.rbegin(), accuracies.rend(), std::bind_front(&Accuracy::is_about, &own));
    if (last == accuracies.rend() || own.share() > last->share()) add_accuracy(text, accuracies, own);
  }
  if (text.size() == size_before && exists) return added;
  try {
    parse_toml(text, file);
  } catch (const InputError&) {
    throw InputError("{}: cannot be added to; write each entry under [[finding]]", file.string());
  }
  for (const auto& [id, files] : copies) {
    const Uninterrupted whole;
    write_folder(home / cases / id, files);
  }
  const Uninterrupted whole;
  write_file(fs::weakly_canonical(file), text);
  return added;
}

}  // namespace jostle
