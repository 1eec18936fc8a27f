#include "targets/onnxruntime/variations.hpp"

#include "protocol/tunables.hpp"

namespace jostle {
namespace {

/// A threaded session runs so often, unless that takes longer than `usual_repeat_seconds`.
constexpr int usual_repeats = 40;
constexpr double usual_repeat_seconds = 0.02;

// These are options of the session, and no entries of its configuration.
constexpr const char* level_key = "session.graph_optimization_level";
constexpr const char* memory_pattern_key = "session.enable_mem_pattern";
constexpr const char* arena_key = "session.enable_cpu_mem_arena";

const std::vector<Variation> all_variations{
    {"threads", {"2", "4"}},
    {level_key, {"basic", "extended"}},
    {execution_mode_key, {"parallel"}},
    {memory_pattern_key, {"0"}},
    {arena_key, {"0"}},
    {"session.disable_prepacking", {"1"}, {"MatMul", "Gemm", "Conv", "LSTM", "GRU", "Attention", "MoE"}},
    {"session.dynamic_block_base", {"4"}, {"MatMul", "Gemm", "Conv", "Reduce"}},
    {"session.qdq_matmulnbits_accuracy_level", {"1"}, {"DequantizeLinear"}},
    {"session.disable_quant_qdq", {"1"}, {"QuantizeLinear"}},
    {"session.disable_double_qdq_remover", {"1"}, {"QuantizeLinear"}},
    {"session.qdqisint8allowed", {"1"}, {"QuantizeLinear"}},
    {"session.x64quantprecision", {"1"}, {"QuantizeLinear", "Integer", "QLinear"}},
    {"session.enable_dq_matmulnbits_fusion", {"1"}, {"DequantizeLinear"}},
    {"session.graph_optimizations_loop_level", {"2"}},
    {lossy_keys[0], {"1"}, {"Cast"}},
    {lossy_keys[1], {"1"}, {"Gelu", "Erf"}},
};

bool is_users(const std::string& key, const TargetOptions& options) {
  if (key == "threads") return options.has_threads;
  return options.settings.contains(key) || session_entries(options).contains(key);
}

}  // namespace

std::vector<Variation> session_variations(const TargetOptions& options) {
  std::vector<Variation> left = all_variations;
  std::erase_if(left, [&](const Variation& each) { return is_users(each.key, options); });
  return left;
}

void configure_session(wire::Request& request, const TargetOptions& users, const Graph& graph) {
  if (graph.settings.empty() && users.settings.empty() && users.threads == 1) {
    request.threads = 1;
    request.config = session_entries(users);
    return;
  }
  TargetOptions options = users;
  for (const auto& [key, value] : graph.settings) {
    const auto known = std::ranges::find(all_variations, key, &Variation::key);
    if (known == all_variations.end() || !contains(known->values, value) || is_users(key, options)) continue;
    key == "threads" ? void(options.threads = std::stoi(value)) : void(options.settings[key] = value);
  }
  request.threads = options.threads;
  request.config = session_entries(options);
  SettingValues values = request.config;
  for (const char* key : {level_key, execution_mode_key, memory_pattern_key, arena_key})
    request.config.erase(key);
  for (const auto& [key, value] : options.settings) {
    if (lower_case(key) == "repeats") values[key] = value;
  }
  const Tunables given(values);
  request.level = given.choice({level_key, "all"}, {"basic", "extended"});
  request.memory_pattern = given.flag({memory_pattern_key, "1"});
  request.arena = given.flag({arena_key, "1"});
  request.parallel = given.choice({execution_mode_key, "sequential"}, {"parallel"}) == "parallel";
  // Threads that spin while they wait would take a tenth of a run's time. Those that the user asks for do
  // spin.
  if (request.threads > 1 && !options.has_threads)
    request.config.emplace("session.intra_op.allow_spinning", "0");
  if (request.parallel) request.config.emplace("session.inter_op.allow_spinning", "0");
  const Tunable repeats{"repeats", "", "", 1, 1e6};
  // A case varies the execution mode for its other plan of buffers, and is mostly too small to race.
  const bool races = request.threads > 1 || (request.parallel && is_users(execution_mode_key, users));
  request.repeats = static_cast<int>(given.count(repeats, races ? usual_repeats : 1));
  request.repeat_seconds = given.has(repeats) ? options.limits.seconds / 2 : usual_repeat_seconds;
}

}  // namespace jostle
