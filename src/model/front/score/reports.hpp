// A scorecard for people and for CI. A damaged one gives a Json::exception.
#pragma once

#include "model/front/score/scorecard.hpp"
#include "report/page.hpp"

namespace jostle {

/// Such as "FAIL: new.onnx against old.onnx".
std::string headline_of(const Json& card);

/// The reasons for the verdict, and what a pass does and does not say.
Names findings_of(const Json& card);

/// A row for clean inputs, for the mean, and for each kind of change.
Table table_of_kinds(const Json& card);

/// For its "classes" or "groups", the worst `most` first.
Table table_of_slices(const Json& card, const std::string& key, std::size_t most);

std::string scores_as_junit(std::span<const Json> cards);
std::string scores_as_markdown(std::span<const Json> cards);

/// Puts them before whatever the page has.
void add_scores(Page& page, std::span<const Json> cards);

}  // namespace jostle
