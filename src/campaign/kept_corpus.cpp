#include "campaign/kept_corpus.hpp"

#include "base/errors.hpp"
#include "base/random.hpp"

namespace jostle {

KeptCases list_kept_cases(const fs::path& corpus, const std::string& name) {
  std::string plain = lower_case(name);
  std::ranges::replace_if(plain, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  const fs::path folder = fs::absolute(corpus).lexically_normal() / plain;
  create_output_folder(folder);
  std::set<std::pair<fs::file_time_type, std::string>, std::greater<>> latest_first;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory() && is_plain_name(entry.path().filename().string()))
      latest_first.emplace(entry.last_write_time(), entry.path().filename());
  }
  std::set<std::string> names;
  for (const auto& [time, each] : latest_first) {
    if (names.size() < most_kept_cases) names.insert(each);
  }
  return {folder, {names.begin(), names.end()}};
}

std::int64_t keep_cases(const fs::path& run, const fs::path& folder, std::int64_t first) {
  std::int64_t added = 0;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(run / corpus_folder, missing)) {
    if (parse_number(entry.path().filename().string()).value_or(-1) < static_cast<double>(first)) continue;
    const Files files = read_folder(entry);
    std::string all;
    for (const auto& [name, contents] : files) all += name + contents;
    const fs::path kept = folder / fmt::format("{:016x}", stable_hash(all));
    if (fs::exists(kept)) continue;
    write_folder(kept, files);
    ++added;
  }
  return added;
}

}  // namespace jostle
