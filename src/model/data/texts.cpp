// Data sets of texts: one file of many, or a file for each.
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "model/data/formats.hpp"
#include "model/data/label_file.hpp"
#include "model/data/sentence_layout.hpp"
#include "model/data/text_file.hpp"

namespace jostle::model {
namespace {

/// The text with each run of white space and control characters as one space.
std::string as_sentence(std::string_view text) { return one_line(text, SIZE_MAX); }

class Texts : public Dataset {
 public:
  Image read(std::int64_t /*index*/) override {
    throw InputError("{}: it holds texts, and no images", labels.source);
  }
};

/// Only the labels are held in memory. Texts are found by reading on, or from the start again.
class TextFile final : public Texts {
 public:
  TextFile(const fs::path& path, const DataOptions& options) : layout_(path, options) {
    files = {path};
    labels.source = path;
    second = layout_.second_text;
    std::int64_t blank = 0;
    const auto reader = layout_.table.read();
    for (Row row; reader->next(row);) {
      if (row.size() > layout_.width)
        throw InputError(
            "{}: row {} has {} cells, and the table {}; a text that holds the separator needs quotes",
            path.string(), reader->number, row.size(),
            counted(static_cast<std::int64_t>(layout_.width), "column"));
      if (has_text(row)) layout_.labels.add_to(labels, row, reader->number);
      ++(has_text(row) ? size_ : blank);
    }
    if (size_ == 0) throw InputError("{}: it holds no texts", path.string());
    if (blank > 0) notes.push_back(fmt::format("Skipped {} without a text.", counted(blank, "row")));
    if (!options.labels.empty()) labels = read_ordered_labels(options.labels, size_, options);
    if (layout_.width < 2) return;
    labels.columns = fmt::format(
        "Columns of {}: the texts are in {}{}. {}", path.filename().string(),
        column_name(layout_.table.header, layout_.text),
        options.labels.empty() ? ", and the labels in " + layout_.labels.describe(layout_.table.header) : "",
        labels.columns);
  }

  std::int64_t size() const override { return size_; }
  std::string name_of(std::int64_t index) const override {
    return fmt::format("{}, text {}", files.front().filename().string(), index + 1);
  }

  std::string read_sentence(std::int64_t index) override {
    if (!reader_ || index < position_) {
      reader_ = layout_.table.read();
      position_ = -1;
    }
    while (position_ < index) {
      if (!reader_->next(row_)) throw InputError("{}: it changed while it was read", files.front().string());
      position_ += has_text(row_) ? 1 : 0;
    }
    const std::string first = as_sentence(row_[layout_.text]);
    return second.is_read ? first + pair_break + as_sentence(cell(row_, layout_.second)) : first;
  }

 private:
  bool has_text(const Row& row) const { return layout_.text < row.size() && !is_blank(row[layout_.text]); }

  SentenceLayout layout_;
  std::int64_t size_ = 0;
  std::unique_ptr<RowReader> reader_;
  /// The last row that it gave, and the index of its text.
  Row row_;
  std::int64_t position_ = -1;
};

std::vector<fs::path> files_in(const fs::path& folder, std::initializer_list<std::string_view> extensions) {
  std::vector<fs::path> files = visible_entries(folder);
  std::erase_if(files, [&](const fs::path& file) {
    std::error_code error;
    return !contains(extensions, lower_case(file.extension().string())) ||
           !fs::is_regular_file(file, error) || fs::is_empty(file, error);
  });
  return files;
}

class TextFolder final : public Texts {
 public:
  explicit TextFolder(const fs::path& folder) : folder_(folder) {
    labels.source = folder;
    labels.are_folders = true;
    for (const fs::path& inner : visible_entries(folder)) {
      // IMDB keeps its reviews without a label there.
      if (inner.filename() == "unsup") continue;
      for (fs::path& file : files_in(inner, {".txt", ".text", ""})) {
        files.push_back(std::move(file));
        labels.add(inner.filename().string());
      }
    }
    has_classes = !files.empty();
    if (!has_classes) files = files_in(folder, {".txt"});
  }

  std::int64_t size() const override { return std::ssize(files); }
  std::string name_of(std::int64_t index) const override { return files[index].lexically_relative(folder_); }
  std::string read_sentence(std::int64_t index) override { return as_sentence(read_text(files[index])); }

  bool has_classes;

 private:
  fs::path folder_;
};

}  // namespace

std::unique_ptr<Dataset> open_texts(const fs::path& path, const DataOptions& options) {
  if (std::error_code error; !fs::is_directory(path, error)) return std::make_unique<TextFile>(path, options);
  auto folder = std::make_unique<TextFolder>(path);
  const auto whole_folder = [&] {
    if (!options.labels.empty())
      throw InputError("--labels has no effect on {}, whose texts are labelled by their folders",
                       path.string());
    return std::move(folder);
  };
  if (folder->has_classes && folder->labels.texts().size() > 1) return whole_folder();
  std::vector<std::string> tables;
  for (const fs::path& file : files_in(path, {".csv", ".tsv", ".jsonl", ".parquet"}))
    tables.push_back(file.filename());
  tables = of_part(tables, options.part);
  // GLUE's test.tsv has no labels, and lies beside a dev.tsv that has.
  if (std::error_code error; tables == Row{"test.tsv"} && fs::exists(path / "dev.tsv", error))
    tables = {"dev.tsv"};
  if (tables.size() == 1) return std::make_unique<TextFile>(path / tables.front(), options);
  if (tables.size() > 1)
    throw InputError("{}: it holds several data sets; name one of {}", path.string(),
                     one_line(fmt::to_string(fmt::join(tables, ", ")), 200));
  if (folder->size() > 0) return whole_folder();
  throw InputError("{}: the model reads texts, and the folder holds no table and no .txt files",
                   path.string());
}

}  // namespace jostle::model
