#include "model/front/known_copy.hpp"

#include "base/errors.hpp"
#include "base/home.hpp"

namespace jostle {
namespace {

// A spelling gives each byte of the new words by its place in the old ones wherever it can, so that it says
// nothing without the data. A number below 256 is a byte. From there on, pairs stand for each old byte as it
// is and in the other case.
constexpr int first_place = 256;
constexpr char case_bit = 0x20;

std::vector<int> spelling_of(std::string_view words, std::string_view old) {
  std::vector<int> spelling;
  for (const char byte : words) {
    const std::size_t same = old.find(byte);
    const std::size_t other = old.find(static_cast<char>(byte ^ case_bit));
    spelling.push_back(same != std::string::npos    ? first_place + 2 * static_cast<int>(same)
                       : other != std::string::npos ? first_place + 2 * static_cast<int>(other) + 1
                                                    : static_cast<unsigned char>(byte));
  }
  return spelling;
}

Json changes_without_data(const Json& mutant) {
  Json kept = Json::object();
  if (mutant.contains("steps")) kept["steps"] = mutant.at("steps");
  if (!mutant.contains("edits")) return kept;
  for (Json& edit : kept["edits"] = mutant.at("edits")) {
    if (edit.contains("before") && edit.at("before").is_string()) {
      edit["spelling"] =
          spelling_of(edit.at("after").get<std::string>(), edit.at("before").get<std::string>());
      edit.erase("after");
    }
    edit.erase("before");
  }
  return kept;
}

}  // namespace

Json record_without_data(const Record& record) {
  Json kept = changes_without_data(record.fields);
  kept["title"] = title_without_data(record);
  for (const char* key : {"format", "fuzzer", "jostle", "id", "kind", "input", "label", "label_name",
                          "hidden_value", "accuracy"}) {
    if (record.fields.contains(key)) kept[key] = record.fields.at(key);
  }
  if (record.fields.contains("clear")) kept["clear"] = changes_without_data(record.fields.at("clear"));
  return kept;
}

std::string title_without_data(const Record& record) {
  const Json& fields = record.fields;
  if (!fields.contains("diff") || fields.value("input", "") != "text")
    return one_line(without_home(record.title));
  return fmt::format("{} to a text of the class {}", counted(std::ssize(fields.at("edits")), "edit"),
                     one_line(fields.value("label_name", "")));
}

std::string respelt(std::string_view old, const std::vector<int>& spelling) {
  std::string words;
  for (const int code : spelling) {
    const int place = (code - first_place) / 2;
    if (code < 0 || (code >= first_place && place >= std::ssize(old)))
      throw InputError("an edit does not fit its text");
    words += static_cast<char>(code < first_place ? code : old[place] ^ (code % 2 == 1 ? case_bit : 0));
  }
  return words;
}

}  // namespace jostle
