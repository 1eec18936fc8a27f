#include "campaign/known_file.hpp"

#include "campaign/history.hpp"
#include "campaign/job.hpp"
#include "campaign/toml_file.hpp"

namespace jostle {
namespace {

constexpr const char* patterns_name = "patterns.json";
constexpr const char* non_finite = "non-finite";
constexpr const char* preamble =
    "# Findings that do not fail a run: jostle fuzz ... --known THIS_FILE --fail-on-findings\n"
    "# `jostle accept` adds entries. Delete one, with its `case` folder, once it is fixed.\n";

/// JSON's escapes are TOML's too, but TOML also forbids a bare DEL.
std::string toml_string(const std::string& text) { return replaced(to_text(text), "\x7f", "\\u007f"); }

/// Those of the run that a finding lies in, or else those that were copied with it.
Json patterns_of(const fs::path& folder, const std::string& id,
                 std::map<fs::path, std::vector<Json>>& by_run) {
  const fs::path run = fs::canonical(folder).parent_path().parent_path();
  if (!by_run.contains(run) && Store::holds_run(run)) by_run[run] = read_history(run).patterns;
  Json patterns = Json::array();
  for (const Json& each :
       by_run.contains(run) ? by_run[run] : KnownEntry{.id = id, .folder = folder}.patterns()) {
    if (each.at("id") == id) patterns.push_back(each.at("pattern"));
  }
  return patterns;
}

}  // namespace

std::vector<Json> KnownEntry::patterns() const {
  const fs::path file = folder / patterns_name;
  if (std::error_code error; folder.empty() || !fs::exists(file, error)) return {};
  const Json stored = Json::parse(decode_text(read_file(file, 1 << 24)), nullptr, /*allow_exceptions=*/false);
  if (!stored.is_array() || !std::ranges::all_of(stored, &Json::is_object))
    throw InputError("{}: damaged; delete it, or accept the finding again", file.string());
  std::vector<Json> all;
  for (const Json& pattern : stored) all.push_back({{"id", id}, {"pattern", pattern}});
  return all;
}

Json KnownEntry::as_fact(const std::string& state) const {
  Json fact{{"id", id}, {"reason", reason}, {"link", link}, {"state", state}};
  if (fuzzer == "model" && !kind.empty() && kind != non_finite) fact["except"] = non_finite;
  return fact;
}

std::string target_of(const Json& record) {
  if (fuzzer_of(record) == "model") return "";
  const Json build = record.value("target", Json());
  return build.is_object() && build.value("name", Json()).is_string() ? build.at("name") : "onnxruntime";
}

std::vector<KnownEntry> read_known_file(const fs::path& file) {
  const Json document = read_toml(file);
  for (const auto& [key, value] : document.items()) {
    if (key != "finding")
      throw InputError("{}: unknown key '{}'; write each entry under [[finding]]", file.string(), key);
  }
  const Json listed = document.value("finding", Json::array());
  std::vector<KnownEntry> entries;
  for (const Json& entry : listed.is_array() ? listed : Json::array({listed})) {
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
  return entries;
}

std::vector<std::string> accept_findings(const fs::path& file, const std::vector<fs::path>& folders,
                                         const std::string& reason, const std::string& link) {
  const fs::path home = fs::absolute(file).parent_path();
  create_output_folder(home);
  FolderLock lock;
  lock.take(home, /*waits=*/true);
  std::set<std::string> ids;
  // Those of them that cover every kind.
  std::set<std::string> wholly;
  std::string text = preamble;
  std::error_code error;
  const bool exists = fs::exists(file, error);
  if (exists) {
    for (const KnownEntry& entry : read_known_file(file)) {
      ids.insert(entry.id);
      if (!entry.as_fact("").contains("except")) wholly.insert(entry.id);
    }
    text = with_plain_line_ends(decode_text(read_file(file)));
  }

  const fs::path cases = file.has_extension() ? file.stem() : file.filename().concat("-cases");
  std::map<fs::path, std::vector<Json>> by_run;
  std::map<std::string, Files> copies;
  std::vector<std::string> added;
  for (const fs::path& folder : folders) {
    const Json record = read_finding(folder);
    const std::string id = record.value("id", Json()).is_string() ? record.at("id") : "";
    if (!is_plain_name(id)) throw InputError("{}: finding.json has no usable id", folder.string());
    const std::string kind = fuzzer_of(record) == "model" ? record.value("kind", "") : "";
    const bool is_worse = kind == non_finite && wholly.insert(lower_case(id)).second;
    if (!ids.insert(lower_case(id)).second && !is_worse) continue;
    added.push_back(id);
    copies[id] = read_folder(folder);
    copies[id][patterns_name] = to_text(patterns_of(folder, id, by_run)) + "\n";
    text += text.empty() || text.ends_with('\n') ? "\n[[finding]]\n" : "\n\n[[finding]]\n";
    for (const auto& [key, value] :
         std::vector<std::pair<const char*, std::string>>{{"id", id},
                                                          {"title", one_line(record.value("title", ""))},
                                                          {"reason", reason},
                                                          {"link", link},
                                                          {"fuzzer", fuzzer_of(record)},
                                                          {"target", target_of(record)},
                                                          {"kind", kind},
                                                          {"case", cases / id}}) {
      if (!value.empty()) text += fmt::format("{} = {}\n", key, toml_string(value));
    }
  }
  if (added.empty() && exists) return added;
  try {
    parse_toml(text, file);
  } catch (const InputError&) {
    throw InputError("{}: cannot be added to; write each entry under [[finding]]", file.string());
  }
  for (const auto& [id, files] : copies) write_folder(home / cases / id, files);
  write_file(fs::weakly_canonical(file), text);
  return added;
}

}  // namespace jostle
