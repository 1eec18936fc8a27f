#include "runtime/stack.hpp"

#include <c10/util/Type.h>
#include <elf.h>
#include <fmt/ranges.h>

#include <fstream>
#include <map>
#include <regex>

#include "base/text.hpp"

namespace jostle {
namespace {

constexpr std::size_t max_frames = 8;

template <class Record>
std::vector<Record> read_records(std::ifstream& file, std::uint64_t offset, std::uint64_t count) {
  std::vector<Record> records(std::min<std::uint64_t>(count, 1 << 22));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(records.data()),
            static_cast<std::streamsize>(records.size() * sizeof(Record)));
  return file ? records : std::vector<Record>();
}

std::string symbol_at(const std::string& path, std::uint64_t address) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_records<Elf64_Ehdr>(file, 0, 1);
  if (header.empty()) return {};
  const auto sections = read_records<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum);
  for (const Elf64_Shdr& table : sections) {
    if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) || table.sh_link >= sections.size())
      continue;
    for (const Elf64_Sym& symbol :
         read_records<Elf64_Sym>(file, table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || address - symbol.st_value >= symbol.st_size) continue;
      std::string name;
      file.seekg(static_cast<std::streamoff>(sections[table.sh_link].sh_offset + symbol.st_name));
      std::getline(file, name, '\0');
      return name.starts_with("_Z") ? c10::demangle(name.c_str()) : name;
    }
  }
  return {};
}

}  // namespace

std::string bare_function_name(std::string_view signature) {
  std::string name;
  int depth = 0;
  for (const char letter : signature) {
    if (mentions("<({[", {&letter, 1})) ++depth;
    if (depth == 0) name += letter;
    if (mentions(">)}]", {&letter, 1}) && depth > 0) --depth;
  }
  // The name follows the return type and precedes the qualifiers.
  std::vector<std::string> words = split(name, " ");
  std::erase_if(words,
                [](const std::string& word) { return word.starts_with("const") || word.starts_with('&'); });
  return words.empty() ? "" : fmt::format("{}", fmt::join(split(words.back(), ":"), "::"));
}

std::vector<std::string> crash_frames(std::string_view output) {
  static const std::regex own_frame(R"(frame ([0-9a-f]{1,16}) (.+))");
  static const std::regex sanitizer_frame(R"( *#\d+ 0x[0-9a-f]+ in (.+) \S+)");
  static const std::regex system_library(
      R"(/(libc|libm|libpthread|libstdc\+\+|libgcc_s)[.-]|jostle-onnxruntime-worker)");
  static std::map<std::string, std::string> names;

  std::vector<std::string> frames;
  for (const std::string& line : split(output, "\n")) {
    if (frames.size() == max_frames) break;
    std::smatch match;
    if (line.size() > 4096 || std::regex_search(line, system_library)) continue;
    if (std::regex_match(line, match, own_frame)) {
      if (!names.contains(line))
        names[line] = bare_function_name(symbol_at(match[2], std::stoull(match[1], nullptr, 16)));
      if (!names[line].empty()) frames.push_back(names[line]);
    } else if (std::regex_match(line, match, sanitizer_frame)) {
      frames.push_back(bare_function_name(match.str(1)));
    }
  }
  return frames;
}

}  // namespace jostle
