// From the labels as they are written to the columns of a model's output.
#pragma once

#include "model/data/dataset.hpp"

namespace jostle::model {

/// Each class's names, the one to show first.
using ClassList = std::vector<std::vector<std::string>>;

/// Reads a name on each line, perhaps after a number or a WordNet id, or JSON: a list, a table by number, or
/// Hugging Face's config.json. Throws InputError.
ClassList read_class_list(const fs::path& path);

/// The first list among `files`, and then among the usual files in `folders`, that suits a model of
/// `classes`. Empty if there is none.
ClassList find_class_list(std::vector<fs::path> files, const std::vector<fs::path>& folders,
                          std::int64_t classes);

bool names_class(const ClassList& list, const std::string& name);

class LabelReader {
 public:
  /// A list that the user named `is_binding`, and one that was found may be of something else. `offset` is
  /// the column of class 0, if the user gave it. Throws InputError for a label outside the classes.
  LabelReader(const Labels& labels, ClassList list, bool is_binding, std::int64_t classes,
              std::optional<std::int64_t> offset);

  /// For each label, the columns that it may mean. Two classes can share a name.
  using Meanings = std::vector<std::vector<std::int64_t>>;

  struct Reading {
    /// For each image. One without a label has its prediction.
    std::vector<std::int64_t> columns;
    /// Of the images that have a label.
    std::int64_t labelled = 0;
    std::int64_t correct = 0;
    /// The way in which they were read, with the meanings only if they are not the usual ones.
    std::int64_t offset = 0;
    std::optional<Meanings> meanings;
    /// What had to be assumed, or empty.
    std::string assumption;
    /// If it is not empty, the reading only follows the predictions, and may serve to compare preprocessings
    /// but never as a result. It says which option settles the matter.
    std::string doubt;
  };
  /// Where the labels can be read in several ways, takes the one that agrees best with the model's
  /// `predictions` for the images at `indices`. A negative prediction agrees with no label.
  Reading read(std::span<const std::int64_t> indices, std::span<const std::int64_t> predictions) const;

  /// From now on, reads them only in that way.
  void keep_to(const Reading& reading);

  /// After that, one for each of the model's columns.
  std::vector<std::string> names() const;

 private:
  /// How often each label got each column.
  using Votes = std::map<std::pair<int, std::int64_t>, int>;

  void match_list(bool is_binding);
  Meanings in_alphabetical_order() const;
  Meanings by_votes(const Votes& votes) const;
  Reading apply(const Meanings& meanings, std::int64_t offset, std::span<const std::int64_t> indices,
                std::span<const std::int64_t> predictions) const;

  const Labels& labels_;
  ClassList list_;
  std::int64_t classes_;
  std::vector<std::int64_t> offsets_;
  /// Empty if the labels are names that no list explains.
  Meanings meanings_;
  /// For labels that are both names in a list that was found and numbers of columns: the latter.
  Meanings as_columns_;
};

}  // namespace jostle::model
