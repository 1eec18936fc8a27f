#include "process/elf.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace jostle {
namespace {

/// Zero past the end.
template <class Record>
Record record_at(std::string_view bytes, std::uint64_t offset) {
  Record record{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof(Record))
    std::memcpy(&record, bytes.data() + offset, sizeof(Record));
  return record;
}

std::string_view text_at(Elf* elf, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

/// Null if there is none.
Elf_Scn* find_section(Elf* elf, std::string_view name) {
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* each = nullptr; (each = elf_nextscn(elf, each)) != nullptr;) {
    const Elf64_Shdr* header = elf64_getshdr(each);
    if (header != nullptr && text_at(elf, names, header->sh_name) == name) return each;
  }
  return nullptr;
}

}  // namespace

ElfFile::ElfFile(const fs::path& path) : elf_(nullptr, elf_end) {
  elf_version(EV_CURRENT);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  elf_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  elf_cntl(elf_.get(), ELF_C_FDREAD);
  close(descriptor);
  const Elf64_Ehdr* header = elf64_getehdr(elf_.get());
  if (header == nullptr || header->e_machine != EM_X86_64) elf_.reset();
}

std::optional<ElfFile::Section> ElfFile::section(std::string_view name) const {
  Elf_Scn* found = find_section(elf_.get(), name);
  const Elf_Data* data = elf_rawdata(found, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return std::nullopt;
  return Section{elf64_getshdr(found)->sh_addr, {static_cast<const char*>(data->d_buf), data->d_size}};
}

std::vector<FunctionSymbol> ElfFile::named_functions() const {
  Elf_Scn* table = find_section(elf_.get(), section(".symtab") ? ".symtab" : ".dynsym");
  Elf_Data* symbols = elf_getdata(table, nullptr);
  std::vector<FunctionSymbol> functions;
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string name(text_at(elf_.get(), elf64_getshdr(table)->sh_link, symbol.st_name));
    functions.push_back({symbol.st_value, symbol.st_size, name});
  }
  // Crash signatures have the first of several names. libdw's own look-up prefers another.
  std::ranges::stable_sort(functions, {}, &FunctionSymbol::address);
  functions.erase(std::ranges::unique(functions, {}, &FunctionSymbol::address).begin(), functions.end());
  return functions;
}

// libdw leaves the start and the size in an entry undecoded.
std::vector<FunctionSymbol> ElfFile::unwound_functions() const {
  const std::optional<Section> index = section(".eh_frame_hdr");
  const std::optional<Section> frames = section(".eh_frame");
  if (!index || !frames) return {};
  const std::string_view table = index->bytes;
  // Version 1 with 32-bit fields, the table's relative to its own start. Every current linker writes this.
  if (!table.starts_with("\x01\x1b\x03\x3b")) return {};
  std::vector<FunctionSymbol> functions;
  for (std::size_t row = 12; row + 8 <= table.size(); row += 8) {
    const std::uint64_t address = index->address + record_at<std::int32_t>(table, row);
    const std::uint64_t entry = index->address + record_at<std::int32_t>(table, row + 4) - frames->address;
    // An entry holds its length, its parent, the function's start and its size. Where the start does not read
    // as the index has it, the entry is in some other encoding.
    if (frames->address + entry + 8 + record_at<std::int32_t>(frames->bytes, entry + 8) == address)
      functions.push_back({address, record_at<std::uint32_t>(frames->bytes, entry + 12)});
  }
  return functions;
}

}  // namespace jostle
