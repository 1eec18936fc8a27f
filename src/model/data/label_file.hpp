// Tables of labels. The separator, a title, the header and the columns are worked out from the contents.
#pragma once

#include "model/data/dataset.hpp"

namespace jostle {
class ArrayFile;
}

namespace jostle::model {

struct LabelledFiles {
  /// Positions among the files that were offered, ascending, one for each of the labels.
  std::vector<std::size_t> files;
  Labels labels;
  /// How many rows name some other file.
  std::int64_t missing = 0;
  std::string first_missing;
};

/// Reads a table that names `files`, which lie under `folder`, by path, by name or by name without extension.
/// If it names none, so does the result. Throws InputError.
LabelledFiles read_file_labels(const fs::path& path, const fs::path& folder,
                               const std::vector<fs::path>& files, const DataOptions& options);

/// Whether a table, which may be faulty, names the files beside a column whose values repeat as labels do. If
/// it `is_named_so`, any column will do.
bool seems_to_label(const fs::path& path, const fs::path& folder, const std::vector<fs::path>& files,
                    bool is_named_so);

/// Reads a label for each of `count` images in order: from a table, an IDX, .npy or MATLAB file. Throws
/// InputError.
Labels read_ordered_labels(const fs::path& path, std::int64_t count, const DataOptions& options);

/// The same from a list of numbers or names, or from rows of numbers.
Labels labels_of(ArrayFile& array, std::int64_t count);

}  // namespace jostle::model
