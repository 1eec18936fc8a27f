#include "targets/block_map.hpp"

#include <capstone/capstone.h>

#include <cstring>
#include <unordered_map>

#include "base/cache.hpp"
#include "graph/errors.hpp"
#include "process/elf.hpp"
#include "process/stack.hpp"
#include "targets/onnxruntime/parts.hpp"

namespace jostle {
namespace {

/// Raise it when the blocks or their parts change, so that cached maps are made again.
constexpr int map_version = 1;

struct Disassembly {
  std::vector<std::uint64_t> instructions;
  std::vector<std::uint64_t> leaders;
  /// Where its direct jumps and calls lead.
  std::vector<std::uint64_t> targets;
};

class Disassembler {
 public:
  Disassembler() {
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle_) != CS_ERR_OK) throw SystemError("Capstone does not start");
    instruction_ = cs_malloc(handle_);
  }
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler() {
    cs_free(instruction_, 1);
    cs_close(&handle_);
  }

  /// Nothing unless all of `code` decodes: a breakpoint inside an instruction would corrupt it.
  std::optional<Disassembly> read(std::string_view code, std::uint64_t address) {
    Disassembly result;
    const auto* next = reinterpret_cast<const std::uint8_t*>(code.data());
    bool starts_block = true;
    for (std::size_t left = code.size(); left > 0;) {
      if (!cs_disasm_iter(handle_, &next, &left, &address, instruction_)) return std::nullopt;
      if (instruction_->id == X86_INS_NOP || instruction_->id == X86_INS_INT3) continue;
      result.instructions.push_back(instruction_->address);
      if (starts_block) result.leaders.push_back(instruction_->address);
      const bool jumps = instruction_->mnemonic[0] == 'j' || instruction_->id == X86_INS_JMP;
      starts_block = jumps || instruction_->id == X86_INS_RET;
      if ((jumps || instruction_->id == X86_INS_CALL) &&
          std::string_view(instruction_->op_str).starts_with("0x"))
        result.targets.push_back(std::strtoull(instruction_->op_str, nullptr, 16));
    }
    return result;
  }

 private:
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
};

/// Those in `text`. A function in assembly may state no size, and then runs up to the next.
std::vector<FunctionSymbol> functions_in(const ElfFile& file, const ElfFile::Section& text, bool has_names) {
  std::vector<FunctionSymbol> functions = has_names ? file.named_functions() : file.unwound_functions();
  std::erase_if(functions,
                [&](const FunctionSymbol& each) { return each.address - text.address >= text.bytes.size(); });
  for (std::size_t i = 0; i + 1 < functions.size(); ++i) {
    if (functions[i].size == 0) functions[i].size = functions[i + 1].address - functions[i].address;
  }
  return functions;
}

BlockMap disassemble(const fs::path& library) {
  const ElfFile file(library);
  const std::optional<ElfFile::Section> text = file.section(".text");
  if (!text) throw Unsupported("it is no x86-64 library with section headers");
  const std::string_view code = text->bytes;
  BlockMap map{.has_names = file.section(".symtab").has_value()};
  const std::vector<FunctionSymbol> symbols = functions_in(file, *text, map.has_names);

  // Pieces that were split off a function have its signature, and count as that function.
  std::vector<CodeFunction> functions;
  std::vector<std::uint32_t> function_of_symbol;
  std::unordered_map<std::string, std::uint32_t> by_signature;
  for (const FunctionSymbol& symbol : symbols) {
    const std::string signature =
        map.has_names ? demangled(symbol.name) : fmt::format("{:#x}", symbol.address);
    const auto [entry, is_new] = by_signature.emplace(signature, functions.size());
    if (is_new) functions.push_back({signature});
    function_of_symbol.push_back(entry->second);
  }
  const auto function_at = [&](std::uint64_t address) {
    return function_of_symbol[std::ranges::upper_bound(symbols, address, {}, &FunctionSymbol::address) -
                              symbols.begin() - 1];
  };

  std::vector<bool> is_instruction(code.size());
  std::vector<bool> is_leader(code.size());
  Disassembler disassembler;
  for (const FunctionSymbol& symbol : symbols) {
    const auto read =
        disassembler.read(code.substr(symbol.address - text->address, symbol.size), symbol.address);
    if (!read) continue;
    const std::uint32_t caller = function_at(symbol.address);
    for (const std::uint64_t address : read->instructions) is_instruction[address - text->address] = true;
    for (const std::uint64_t address : read->leaders) is_leader[address - text->address] = true;
    for (const std::uint64_t target : read->targets) {
      if (target < symbols.front().address || target - text->address >= code.size()) continue;
      is_leader[target - text->address] = true;
      if (function_at(target) != caller) functions[function_at(target)].callers.push_back(caller);
    }
  }
  for (std::size_t offset = 0; offset < code.size(); ++offset) {
    if (!is_instruction[offset] || !is_leader[offset]) continue;
    map.offsets.push_back(text->address + offset);
    map.owners.push_back(function_at(text->address + offset));
  }
  if (map.offsets.empty()) throw Unsupported("it has neither symbols nor unwinding tables");
  map.functions = classify_functions(functions);
  return map;
}

Json::binary_t packed(const std::vector<std::uint32_t>& numbers) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(numbers.data());
  return std::vector(bytes, bytes + numbers.size() * sizeof(numbers[0]));
}

std::vector<std::uint32_t> unpacked(const Json& json) {
  std::vector<std::uint32_t> numbers(json.get_binary().size() / sizeof(std::uint32_t));
  std::memcpy(numbers.data(), json.get_binary().data(), numbers.size() * sizeof(numbers[0]));
  return numbers;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BlockMap::Function, name, part)

BlockMap map_blocks(const fs::path& library, const std::string& fingerprint) {
  const Json map = cached(fs::path("blocks") / fingerprint, map_version, [&] {
    const BlockMap made = disassemble(library);
    return Json{{"offsets", packed(made.offsets)},
                {"owners", packed(made.owners)},
                {"functions", made.functions},
                {"has_names", made.has_names}};
  });
  return {unpacked(map.at("offsets")), unpacked(map.at("owners")), map.at("functions"), map.at("has_names")};
}

Json summarize_blocks(const BlockMap& map, const std::vector<std::uint32_t>& reached) {
  std::vector<std::int64_t> hits(map.functions.size());
  std::vector<std::int64_t> sizes(map.functions.size());
  for (const std::uint32_t block : reached) ++hits[map.owners.at(block)];
  for (const std::uint32_t owner : map.owners) ++sizes[owner];

  const auto by_part = [&](const std::vector<std::int64_t>& counts, bool merged) {
    std::array<std::int64_t, part_names.size()> sums{};
    std::map<std::pair<std::string_view, Part>, std::int64_t> most;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      const auto& [name, part] = map.functions[i];
      const std::int64_t before =
          merged ? std::exchange(most[{name, part}], std::max(most[{name, part}], counts[i])) : 0;
      sums[static_cast<std::size_t>(part)] += std::max<std::int64_t>(counts[i] - before, 0);
    }
    Json result{{"total", sums[0] + sums[1] + sums[2]}};
    for (std::size_t part = 0; part < sums.size(); ++part) result[part_names[part]] = sums[part];
    return result;
  };

  Json passes = Json::array();
  Json never_reached = Json::array();
  for (const Pass& pass : find_passes(map.functions)) {
    const auto sum = [&](const std::vector<std::int64_t>& counts, const std::vector<std::size_t>& functions) {
      std::int64_t total = 0;
      for (const std::size_t function : functions) total += counts[function];
      return total;
    };
    passes.push_back({{"name", pass.name},
                      {"blocks", sum(hits, pass.functions)},
                      {"in_binary", sum(sizes, pass.functions)}});
    if (sum(hits, pass.entries) == 0) never_reached.push_back(pass.name);
  }
  return {{"blocks", by_part(hits, false)},
          {"merged", by_part(hits, true)},
          {"in_binary", by_part(sizes, false)},
          {"has_symbols", map.has_names},
          {"passes", passes},
          {"passes_never_reached", never_reached}};
}

}  // namespace jostle
