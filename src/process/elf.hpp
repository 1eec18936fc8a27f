#pragma once

#include <optional>
#include <vector>

#include "base/files.hpp"

struct Elf;

namespace jostle {

struct FunctionSymbol {
  std::uint64_t address;
  std::uint64_t size;
  /// Mangled. Empty if the file does not name it.
  std::string name;
};

/// An x86-64 ELF file, read by libelf. Any other file, or a damaged one, has no sections.
class ElfFile {
 public:
  struct Section {
    std::uint64_t address;
    /// They last as long as the file.
    std::string_view bytes;
  };

  explicit ElfFile(const fs::path& path);

  std::optional<Section> section(std::string_view name) const;
  /// From the full symbol table, or else the dynamic one. Ascending, and one for each address.
  std::vector<FunctionSymbol> named_functions() const;
  /// From the tables for unwinding the stack, which even a stripped file has. Ascending.
  std::vector<FunctionSymbol> unwound_functions() const;

 private:
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

}  // namespace jostle
