#include "cli/output.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace jostle {

void print_error(std::string_view message) {
  std::fputs(("jostle: " + one_line(message, 2000) + "\n").c_str(), stderr);
}

void print_note(const std::string& note) { std::fputs((one_line(note) + "\n").c_str(), stderr); }

void print_table(const Table& table) {
  const auto width_of = [&](std::size_t column) {
    std::size_t width = table.header[column].size();
    for (const std::vector<std::string>& row : table.rows) width = std::max(width, row[column].size());
    return width;
  };
  const auto print_row = [&](const std::vector<std::string>& row) {
    fmt::print("\n{:<{}}", printable(row.front()), width_of(0));
    for (std::size_t column = 1; column < row.size(); ++column)
      fmt::print("  {:>{}}", printable(row[column]), width_of(column));
  };
  print_row(table.header);
  std::ranges::for_each(table.rows, print_row);
  fmt::print("\n");
}

}  // namespace jostle
