#include "report/regression_tests.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "process/interrupt.hpp"

namespace jostle {

fs::path write_regression_tests(const Digest& digest, const fs::path& out) {
  fs::path file = lower_case(out.extension().string()) == ".py" ? out : out / "test_findings.py";
  const fs::path folder = fs::absolute(file).parent_path();
  if (Store::holds_run(folder))
    throw InputError("{}: is a run; export to a folder of its own", folder.string());
  const std::string test = read_file(package_folder() / "exported_test.py");
  const bool exists = fs::exists(file);
  if (exists && !mentions(read_file(file), test.substr(0, test.find('\n'))))
    throw InputError("{}: exists, and is not an earlier export", file.string());
  for (const Digest::Item& item : digest.items) read_finding(item.folder());

  create_output_folder(folder / findings_folder);
  for (const Digest::Item& item : digest.items) {
    Files files = read_finding_files(item.folder());
    hide_home(files);
    if (item.known) files["known.txt"] = item.known->justification() + "\n";
    const Uninterrupted whole;
    write_folder(folder / findings_folder / item.finding.id, files);
  }
  // From now on, the test guards against the bug's return.
  for (const Acceptance& entry : digest.fixed) {
    if (is_plain_name(entry.id)) fs::remove(folder / findings_folder / entry.id / "known.txt");
  }
  // The user may have adapted it.
  if (!exists) write_file(file, test);
  return file;
}

}  // namespace jostle
