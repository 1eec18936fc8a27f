#include "model/data/names.hpp"
#include "model/data/table.hpp"
#include "model/semantics/phrases.hpp"

namespace jostle::model {
namespace {

/// The columns of the layer, the channel and the phrase, if the row heads all three.
std::optional<std::array<std::size_t, 3>> headed_columns(const Row& row) {
  const std::array<Names, 3> headings{
      {{"layer", "stage"}, {"unit", "channel", "neuron"}, {"description", "phrase", "caption", "summary"}}};
  std::array<std::size_t, 3> columns{};
  std::ranges::transform(headings, columns.begin(), [&](const Names& names) {
    return std::ranges::find_first_of(row, names, {}, comparable) - row.begin();
  });
  return std::ranges::max(columns) < row.size() ? std::optional(columns) : std::nullopt;
}

/// So that "features.3" comes before "features.10", and "conv1" before "layer1".
std::pair<std::string, double> place_of(const std::string& layer) {
  const std::size_t digits = layer.find_last_not_of("0123456789") + 1;
  return {layer.substr(0, digits), parse_number(layer.substr(digits)).value_or(0)};
}

}  // namespace

Phrases read_phrases(const fs::path& path, const Names& stages, const Shape& sizes) {
  Table table = Table::likeliest(path);
  table.take_header([](const Row& row) { return headed_columns(row).has_value(); });
  const auto [layer, channel, phrase] =
      headed_columns(table.header).value_or(std::array<std::size_t, 3>{0, 1, 2});
  std::vector<Row> rows;
  const auto reader = table.read();
  for (Row row; reader->next(row);) {
    const bool is_title = rows.empty() && table.header.empty() && !is_numeric(cell(row, channel));
    if (!is_title) rows.push_back(row);
  }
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
