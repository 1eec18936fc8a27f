#include "report/regression_tests.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "base/paths.hpp"
#include "campaign/job.hpp"
#include "campaign/known_copy.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

/// Of a model's run, those that `replay` needs to make a mutant again.
constexpr std::array data_options{
    "model",      "against", "data", "labels",    "classes",  "tokenizer", "label-column", "text-column",
    "preprocess", "mean",    "std",  "divide-by", "channels", "layout",    "size",         "crop"};
constexpr std::array data_settings{"seeds", "label_offset", "max_tokens"};

/// What tests a model's finding, whose copy has neither the seed nor the mutant.
Json command_for(const Digest::Item& item, const Json& record) {
  const auto is_styled = [](const Json& step) { return step.value("kind", "") == "style"; };
  const Json steps = record.value("steps", Json::array());
  const bool is_remade =
      record.value("input", "image") == "text" || (!steps.empty() && std::ranges::none_of(steps, is_styled));
  if (!is_remade) return {"python", fs::canonical(item.folder()) / "repro.py"};
  const Json& options = item.run->options;
  Json words{program_folder() / "jostle", "replay", ".", "--no-config"};
  for (const std::string key : data_options) {
    for (const Json& value : options.value(key, Json())) words.insert(words.end(), {"--" + key, value});
  }
  for (const Json settings = options.value("set", Json::object());
       const auto& [key, value] : settings.items()) {
    if (contains(data_settings, lower_case(key)))
      words.insert(words.end(), {"--set", key + "=" + value.get<std::string>()});
  }
  return words;
}

Files copy_of(const Digest::Item& item) {
  const Json record = read_finding(item.folder());
  Files files = known_copy_of(item.folder(), record);
  if (std::error_code error; fuzzer_of(record) == "model" && fs::exists(item.folder() / "repro.py", error)) {
    files["repro.py"] = read_file(package_folder() / "exported_repro.py");
    files["command.json"] = to_text(command_for(item, record), 2) + "\n";
  }
  if (item.known) files["known.txt"] = item.known->justification() + "\n";
  hide_home(files);
  return files;
}

}  // namespace

fs::path write_regression_tests(const Digest& digest, const fs::path& out) {
  fs::path file = lower_case(out.extension().string()) == ".py" ? out : out / "test_findings.py";
  const fs::path folder = fs::absolute(file).parent_path();
  if (Store::holds_run(folder))
    throw InputError("{}: is a run; export to a folder of its own", folder.string());
  const std::string test = read_file(package_folder() / "exported_test.py");
  const bool exists = fs::exists(file);
  if (exists && !mentions(read_file(file), test.substr(0, test.find('\n'))))
    throw InputError("{}: exists, and is not an earlier export", file.string());
  require_no_link(folder / findings_folder);
  for (const Digest::Item& item : digest.items) {
    read_unlinked_finding(item.folder());
    require_room_for_copy(folder / findings_folder / item.finding.id);
  }

  create_output_folder(folder / findings_folder);
  for (const Digest::Item& item : digest.items) {
    const Files files = copy_of(item);
    const Uninterrupted whole;
    write_folder(folder / findings_folder / item.finding.id, files);
  }
  // From now on, the test guards against the bug's return.
  for (const Acceptance& entry : digest.fixed) {
    const fs::path copy = folder / findings_folder / entry.id;
    if (is_plain_name(entry.id) && !fs::is_symlink(copy)) fs::remove(copy / "known.txt");
  }
  // The user may have adapted it.
  if (!exists) write_file(file, test);
  return file;
}

}  // namespace jostle
