#include "base/home.hpp"
#include "compiler/front/case_paths.hpp"
#include "compiler/front/front.hpp"
#include "compiler/front/requests.hpp"
#include "setup/target_names.hpp"

namespace jostle {

Occurrences find_occurrences(const History& run, const Names& corpus) {
  constexpr std::size_t most_places = 5;
  message::Search request;
  Occurrences all;
  for (const Finding& finding : run.totals.findings) {
    if (std::error_code error; !fs::exists(run.folder_of(finding) / "case", error)) continue;
    read_unlinked_record(run.folder_of(finding));
    request.findings.emplace(finding.id, run.folder_of(finding));
    all[finding.id];
  }
  Job job(Options().set(option::target, {std::string(recorded_target)}));
  for (const std::string& given : corpus) {
    for (const fs::path& path : find_cases(given)) {
      request.path = path;
      const std::string name = one_line(fs::proximate(path).string(), 4096);
      for (auto& [id, places] : job.ask_about_file(request).places) {
        const std::int64_t count = std::ssize(places);
        places.resize(std::min(places.size(), most_places));
        all[id].push_back({name.starts_with("..") ? one_line(without_home(fs::absolute(path)), 4096) : name,
                           places, count});
      }
    }
  }
  return all;
}

}  // namespace jostle
