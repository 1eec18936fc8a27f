#pragma once

#include "report/page.hpp"

namespace jostle {

/// One line on standard error.
void print_error(std::string_view message);
/// The same for a line that is no error.
void print_note(const std::string& note);

/// In aligned columns, on standard output.
void print_table(const Table& table);

}  // namespace jostle
