#include "base/paths.hpp"

#include <set>

#include "base/errors.hpp"

namespace jostle {

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

bool stays_in(const fs::path& path, const fs::path& folder) {
  const fs::path bound = fs::canonical(folder);
  // One step at a time, since `..` can lead from a folder that is yet to be made back to a link.
  fs::path reached;
  for (const fs::path& part : fs::current_path() / path) {
    std::error_code error;
    const bool exists = fs::exists(fs::symlink_status(reached / part, error));
    reached = exists ? fs::canonical(reached / part, error) : (reached / part).lexically_normal();
    if (exists ? static_cast<bool>(error) : !lies_in(reached, bound)) return false;
  }
  return lies_in(reached, bound);
}

std::optional<fs::path> link_out_of(const fs::path& folder, const fs::path& tree) {
  std::set<fs::path> seen;
  std::error_code error;
  constexpr auto options =
      fs::directory_options::skip_permission_denied | fs::directory_options::follow_directory_symlink;
  for (fs::recursive_directory_iterator entry(tree, options, error), end; entry != end;
       entry.increment(error)) {
    if (!entry->is_symlink(error)) continue;
    if (!stays_in(entry->path(), folder)) return entry->path();
    if (!seen.insert(fs::canonical(entry->path())).second) entry.disable_recursion_pending();
  }
  return std::nullopt;
}

void require_no_link_out(const fs::path& folder) {
  if (const auto link = link_out_of(folder, folder))
    throw InputError("{}: a link that leads out of {}; put a copy in its place", link->string(),
                     folder.string());
}

void require_no_link(const fs::path& path) {
  // With a slash at its end, a link stands for what it leads to.
  if (std::error_code error; fs::is_symlink(path.has_filename() ? path : path.parent_path(), error))
    throw InputError("{}: a symbolic link is not followed here; remove it, or put a copy in its place",
                     path.string());
}

void require_no_link_in(const fs::path& tree) {
  require_no_link(tree);
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree, error)) {
    if (entry.is_symlink(error)) require_no_link(entry);
  }
}

}  // namespace jostle
