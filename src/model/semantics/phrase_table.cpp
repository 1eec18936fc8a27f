#include "model/data/label_columns.hpp"
#include "model/semantics/phrases.hpp"

namespace jostle::model {
namespace {

/// Removes the title and the header, and returns the columns of the layer, the channel and the phrase.
/// Without a header they are the first three.
std::array<std::size_t, 3> take_header(std::vector<Row>& rows) {
  const std::array<Names, 3> headings{
      {{"layer", "stage"}, {"unit", "channel", "neuron"}, {"description", "phrase", "caption", "summary"}}};
  for (std::ptrdiff_t line = 0; line < std::min<std::ptrdiff_t>(std::ssize(rows), 5); ++line) {
    const Row& row = rows[line];
    std::array<std::size_t, 3> columns{};
    std::ranges::transform(headings, columns.begin(), [&](const Names& names) {
      return std::ranges::find_if(
                 row, [&](const std::string& heading) { return contains(names, comparable(heading)); }) -
             row.begin();
    });
    if (std::ranges::max(columns) == row.size()) continue;
    rows.erase(rows.begin(), rows.begin() + line + 1);
    return columns;
  }
  rows.erase(rows.begin(),
             std::ranges::find_if(rows, [](const Row& row) { return is_numeric(cell(row, 1)); }));
  return {0, 1, 2};
}

/// So that "features.3" comes before "features.10", and "conv1" before "layer1".
std::pair<std::string, double> place_of(const std::string& layer) {
  const std::size_t digits = layer.find_last_not_of("0123456789") + 1;
  return {layer.substr(0, digits), parse_number(layer.substr(digits)).value_or(0)};
}

}  // namespace

Phrases read_phrases(const fs::path& path, const Names& stages, const Shape& sizes) {
  const std::string text = read_text(path);
  std::vector<Row> rows = parse_table(text, separator_of(text));
  const auto [layer, channel, phrase] = take_header(rows);
  if (std::ranges::all_of(rows, [&](const Row& row) { return cell(row, phrase).empty(); }))
    throw InputError("{}: no row has a layer, the number of a channel and a phrase", path.string());
  Names layers;
  for (const Row& row : rows) {
    if (!contains(layers, lower_case(cell(row, layer)))) layers.push_back(lower_case(cell(row, layer)));
    if (layers.size() > 100) break;
  }
  std::ranges::sort(layers, {}, place_of);
  Names own;
  std::ranges::transform(stages, std::back_inserter(own), lower_case);
  if (std::ranges::all_of(layers, [&](const std::string& name) { return contains(own, name); })) layers = own;
  if (layers.size() != own.size())
    throw InputError(
        "{}: it has {}, and the model is read at {}, of {} channels; --set lg_layers names others",
        path.string(), counted(std::ssize(layers), "layer"), own.size(), fmt::join(sizes, ", "));
  Phrases phrases;
  for (const std::int64_t size : sizes) phrases.emplace_back(size);
  for (const Row& row : rows) {
    Names& stage = phrases[std::ranges::find(layers, lower_case(cell(row, layer))) - layers.begin()];
    const double number = parse_number(cell(row, channel)).value_or(-1);
    if (number < 0 || number >= static_cast<double>(stage.size()) || number != std::trunc(number))
      throw InputError("{}: layer '{}' has no channel '{}'; the model's has {}, counted from 0",
                       path.string(), cell(row, layer), cell(row, channel), stage.size());
    stage[static_cast<std::size_t>(number)] = lower_case(one_line(cell(row, phrase)));
  }
  return phrases;
}

}  // namespace jostle::model
