#include "library/front/corpus.hpp"

#include "base/text.hpp"

namespace jostle {

std::vector<fs::path> corpus_files(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const bool is_beside_corpus =
        path.filename() != "corpus" && fs::exists(path.parent_path() / "run.db", error);
    if (path.filename().string().starts_with('.') || is_beside_corpus) {
      entry.disable_recursion_pending();
    } else if (lower_case(path.extension().string()) == extension) {
      files.push_back(path);
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace jostle
