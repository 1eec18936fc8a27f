#include "targets/source_coverage.hpp"

#include "base/errors.hpp"
#include "process/child.hpp"
#include "process/elf.hpp"

namespace jostle {

bool has_source_coverage(const fs::path& library) {
  return ElfFile(library).section("__llvm_covmap").has_value();
}

Json summarize_profiles(const fs::path& library, const fs::path& folder) {
  const std::string merged = folder / "merged.profdata";
  std::vector<std::string> merge{"llvm-profdata", "merge", "--sparse", "--output", merged};
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) merge.push_back(entry.path());
  run_program(merge);
  const std::string printed =
      run_program({"llvm-cov", "export", "--summary-only", "--instr-profile", merged, library});
  // Warnings may come before it.
  const std::size_t start = printed.find("{\"data\"");
  if (start == std::string::npos) throw SystemError("llvm-cov gave no summary: {}", one_line(printed));
  const Json data = Json::parse(printed.substr(start, printed.rfind('}') + 1 - start)).at("data").at(0);
  const auto counts = [](const Json& summary) {
    return Json{{"branches", summary.at("branches").at("covered")},
                {"in_binary", summary.at("branches").at("count")}};
  };
  Json result = counts(data.at("totals"));
  result["files"] = Json::array();
  for (const Json& file : data.at("files"))
    result["files"].emplace_back(counts(file.at("summary")))["path"] = file.at("filename");
  return result;
}

}  // namespace jostle
