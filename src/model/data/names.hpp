// The names that people give to files, classes and columns.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jostle::model {

/// The text in lower case in any script, with each accented letter in one form. macOS stores names in
/// another.
std::string folded(std::string_view text);

/// The text in lower case, with each run of punctuation and spaces as one space, so that "Great_White-shark"
/// equals "great white shark".
std::string comparable(std::string_view text);

/// "TrueLabel" and "true_label" are both "truelabel".
std::string squeezed(const std::string& heading);

/// The words of a name such as "x_test", "trainLabels" or "ytrain", in lower case.
std::vector<std::string> words_of(std::string_view name);

/// A comma may stand for the point.
bool is_numeric(std::string text);
/// 0 or 1, however it is written.
std::optional<bool> flag_in(std::string text);
inline bool is_flag_cell(const std::string& text) { return flag_in(text).has_value(); }

/// As a class is left when nobody has named it, such as LABEL_0.
bool is_placeholder(const std::string& name);

/// Whether the heading says that its column is the labels, as `class` and `true_label_id` do.
bool names_labels(const std::string& heading);
/// Whether it only may be, as with `airline_sentiment` and `label_quality`.
bool mentions_labels(const std::string& heading);

}  // namespace jostle::model
