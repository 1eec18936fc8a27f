#include "report/regression_tests.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "base/paths.hpp"
#include "campaign/finding_folders.hpp"
#include "campaign/front.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

Files copy_of(const Digest::Item& item) {
  const Record record = read_record(item.folder());
  Files more = item.run->front().test_files(*item.run, item.folder(), record);
  if (item.known) more["known.txt"] = item.known->justification() + "\n";
  return public_copy(item.folder(), record, std::move(more));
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
    read_unlinked_record(item.folder());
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
