#include "model/front/saved_sets.hpp"

#include <regex>

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "base/random.hpp"
#include "cli/output.hpp"
#include "model/front/gallery.hpp"
#include "model/front/options.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

constexpr const char* sources_file = "sources.json";

fs::path memory_folder() { return cache_folder() / "saved-sets"; }

/// The first release did not record it, so there any name that hints at it counts.
bool is_held_out(const Json& record, const fs::path& data) {
  if (record.contains("held_out")) return record.at("held_out") != false;
  static const std::regex hint("(^|[^a-z])(test(ing)?|t10k|val(id(ation)?)?|dev)([^a-z]|$)|\\.npz|setid",
                               std::regex::icase);
  const std::string source = record.at("source");
  Names names{source.substr(0, mentions(source, "/") ? 0 : source.size()),
              (data / "").parent_path().filename()};
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(data, error))
    names.push_back(entry.path().filename());
  return std::ranges::any_of(names, [](const std::string& name) { return std::regex_search(name, hint); });
}

Json source_of(const Json& record) {
  return {{"source", record.at("source")},
          {"source_hash", record.value("source_hash", Json())},
          {"change", record.value("change", Json())}};
}

Json save_texts(const std::vector<BrokenSeed>& seeds, const fs::path& folder) {
  // Not a table, where a text that starts like a formula would have to be altered.
  std::string lines;
  Json sources = Json::array();
  for (const auto& [finding, record] : seeds) {
    const Names sides = split(read_file(finding / "mutant.txt"), "\n");
    Json row{{"text", sides.empty() ? "" : sides.front()}, {"label", record.at("label")}};
    if (sides.size() > 1) row["text_pair"] = sides[1];
    lines += to_text(row) + "\n";
    sources.push_back(source_of(record));
    sources.back()["line"] = sources.size();
  }
  write_file(folder / "mutants.jsonl", lines);
  return sources;
}

Json save_images(const std::vector<BrokenSeed>& seeds, const fs::path& folder) {
  create_output_folder(folder / "images");
  const auto is_class = [](const BrokenSeed& seed) { return seed.record.at("label").is_number(); };
  const bool has_classes = std::ranges::all_of(seeds, is_class);
  std::string table = has_classes ? "file,class_index,class_name\n" : "file,label\n";
  Json sources = Json::array();
  for (const auto& [finding, record] : seeds) {
    const std::string name = fmt::format("images/{}.png", finding.filename().string());
    write_file(folder / name, read_file(finding / "mutant.png"));
    table += fmt::format("{},{}{}\n", csv_field(name), csv_field(to_text(record.at("label"))),
                         has_classes ? "," + csv_field(record.at("label_name").get<std::string>()) : "");
    sources.push_back(source_of(record));
    sources.back()["file"] = name;
  }
  write_file(folder / "labels.csv", table);
  return sources;
}

/// Whether one of the two is the other, or holds it.
bool are_nested(const fs::path& first, const fs::path& second) {
  const auto plain = [](const fs::path& path) { return (fs::weakly_canonical(path) / "").string(); };
  return plain(first).starts_with(plain(second)) || plain(second).starts_with(plain(first));
}

/// A source without a hash goes by its name, if that `is_own_data`.
void add_sources(std::map<std::string, std::string>& all, const Json& set, const std::string& folder,
                 bool is_own_data) {
  for (const Json& mutant : set.at("mutants")) {
    const bool has_hash = !mutant.at("source_hash").is_null();
    if (has_hash || is_own_data) all.emplace(mutant.at(has_hash ? "source_hash" : "source"), folder);
  }
}

}  // namespace

void save_mutants(const std::vector<History>& runs, const fs::path& folder) {
  const std::string noun = noun_of(runs.front());
  if (noun == "embedding" ||
      std::ranges::any_of(runs, [&](const History& run) { return noun_of(run) != noun; }))
    throw InputError("--save-mutants needs runs on images alone, or on texts alone");
  for (const History& run : runs) require_no_link_in(run.folder / findings_folder);
  require_unused_folder(folder);
  std::map<fs::path, std::string> data;
  for (const History& run : runs) data[run.folder / findings_folder] = run.options[option::data];
  std::vector<BrokenSeed> seeds = broken_seeds(runs);
  // Past the validity rule, the seed's label may no longer hold.
  std::erase_if(seeds, [](const BrokenSeed& seed) { return seed.record.value("valid", Json(true)) != true; });
  const auto held_out = static_cast<std::int64_t>(std::erase_if(seeds, [&](const BrokenSeed& seed) {
    return is_held_out(seed.record, data.at(seed.folder.parent_path()));
  }));
  if (seeds.empty() && held_out > 0)
    throw InputError(
        "--save-mutants: every mutant was made from a test or validation set, which training must not see; "
        "fuzz the "
        "training data, as with --split train");
  create_output_folder(folder);
  const Uninterrupted whole;
  Json set{{"mutants", (noun == "text" ? save_texts : save_images)(seeds, folder)}};
  write_file(folder / sources_file, to_text(set, 1) + "\n");
  if (const Json& support = runs.front().support;
      !support.is_null() && support.value("task", "") != "regression")
    write_file(folder / "classes.json", to_text(support.at("class_names"), 0) + "\n");
  set["folder"] = RawPath(fs::absolute(folder));
  for (const auto& [findings, path] : data) set["data"].push_back(path);
  create_output_folder(memory_folder());
  write_file(memory_folder() / fmt::format("{:016x}.json", stable_hash(to_text(set))), to_text(set));
  print_note(fmt::format("Saved {} with their labels in {}{}", counted(std::ssize(seeds), "valid mutant"),
                         folder.string(),
                         held_out > 0 ? fmt::format(", and left out {} of held-out data", held_out) : ""));
}

std::map<std::string, std::string> sources_trained_on(const fs::path& data, const fs::path& model,
                                                      const std::optional<Names>& named) {
  std::map<std::string, std::string> all;
  if (named == Names{"none"}) return all;
  std::error_code error;
  for (const fs::path& folder :
       data.empty() ? std::vector<fs::path>() : std::vector{data, (data / "").parent_path().parent_path()}) {
    const bool is_part = folder == data || contains(std::array{"images", "labels.csv", "mutants.jsonl"},
                                                    (data / "").parent_path().filename().string());
    if (is_part && fs::exists(folder / sources_file, error) &&
        mentions(read_file(folder / sources_file), "\"source_hash\""))
      throw InputError(
          "{}: these mutants were saved for training, so they cannot grade a model; score on other inputs, "
          "or add "
          "--trained-on none",
          data.string());
  }
  fs::path file;
  try {
    for (const std::string& folder : named.value_or(Names()))
      add_sources(all, Json::parse(read_file(file = fs::path(folder) / sources_file)), folder,
                  /*is_own_data=*/true);
    for (const fs::directory_entry& entry :
         named ? fs::directory_iterator() : fs::directory_iterator(memory_folder(), error)) {
      if (entry.path().extension() != ".json") continue;
      const Json set = Json::parse(read_file(file = entry.path()));
      const fs::path folder = set.at("folder").get<RawPath>();
      const bool is_own_data = !data.empty() && std::ranges::any_of(set.at("data").get<Names>(),
                                                                    std::bind_front(are_nested, data));
      const auto is_beside = [&](const fs::path& path) {
        return path.is_absolute() && are_nested(folder, (path / "").parent_path().parent_path());
      };
      if (is_own_data || are_nested(folder, fs::current_path()) || is_beside(model) || is_beside(data))
        add_sources(all, set, folder, is_own_data);
    }
  } catch (const Json::exception& cause) {
    throw InputError("{}: it is damaged: {}", file.string(), cause.what());
  }
  return all;
}

}  // namespace jostle
