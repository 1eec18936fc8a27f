#include "compiler/generate/probe.hpp"

#include "base/cache.hpp"
#include "base/files.hpp"
#include "compiler/generate/growing_graph.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

/// Drawing stops once this many nodes in a row needed no kernel that was not already asked about.
constexpr int fruitless_draws = 30;
/// Some operators fit few subjects, so the first node may take longer.
constexpr int first_draws = 100;

bool is_lacking(Target& target, const Graph& graph, const Values& values) {
  const std::string model = to_proto(graph, values).SerializeAsString();
  return target.run(model, graph, {.optimize = false, .load_only = true, .fresh_byte = std::nullopt}).kind ==
         Outcome::Kind::unsupported;
}

int newest_opset(Target& target) {
  const Tensor x{Type::float32, at::ones({1}, at::kDouble)};
  Graph graph{max_opset(), {{"Relu", {"x"}, {"y"}}}, {"x"}, {"y"}, {{"x", x}}};
  while (graph.opset > min_opset && is_lacking(target, graph, {{"y", x}})) --graph.opset;
  return graph.opset;
}

/// Whether the type of some input or output is a choice apart from the subject's.
bool has_other_types(const Operator& op, const Schema& schema) {
  const auto is_other = [&](const Formal& formal) {
    return formal.types.size() > 1 && formal.type_parameter != subject_formal(op, schema).type_parameter;
  };
  // A sequence has the type of its items.
  if (!subject_formal(op, schema).takes_tensors || !schema.output(0).takes_tensors) return false;
  return std::ranges::any_of(schema.inputs, is_other) || is_other(schema.output(0));
}

void probe_kernels(Target& target, const Repertoire& everything, const Operator& op, const Schema& schema,
                   Type type, Support& support) {
  // A bool may serve as a condition instead of as data.
  const bool many = has_other_types(op, schema) || (type == Type::boolean && op.subject_input == 1);
  std::map<std::string, bool> asked;
  Random random(stable_hash(subject_key(schema, type)));
  for (int fruitless = 0; asked.empty() ? fruitless < first_draws : many && fruitless < fruitless_draws;
       ++fruitless) {
    Recipe recipe(everything, random, schema.opset, type);
    recipe.any_type_chance = 1;
    GrowingGraph growing(recipe);
    if (!growing.try_node(op, growing.new_subject())) continue;
    const auto [graph, run] = std::move(growing).finish();
    const std::string key = kernel_key(graph.nodes.back(), schema, run.values());
    if (asked.contains(key)) continue;
    asked[key] = is_lacking(target, graph, run.values());
    if (asked[key]) support.lacking.insert(key);
    fruitless = 0;
  }
  if (std::ranges::all_of(asked, [](const auto& answer) { return answer.second; })) {
    support.lacking.insert(subject_key(schema, type));
  }
}

Support probe(Target& target) {
  Support support{.max_opset = newest_opset(target)};
  Policy policy{.leaf_elements = 48,
                .large_chance = 0,
                .empty_chance = 0,
                .non_finite_chance = 0,
                .large_integer_chance = 0,
                .reuse_chance = 0,
                .constant_subject_chance = 0,
                .keep_dull_chance = 1};
  for (const Operator& op : all_operators()) {
    // A body then holds only what every target has.
    policy.operators = {op.name, "Identity"};
    const Repertoire everything(policy, {.max_opset = support.max_opset});
    for (int opset = min_opset; opset <= support.max_opset && op.draw; ++opset) {
      const Schema* schema = find_schema(op.name, opset);
      if (schema == nullptr || kernel_opset(*schema) != opset) continue;
      for (const Type type : subject_formal(op, *schema).types)
        probe_kernels(target, everything, op, *schema, type, support);
    }
  }
  return support;
}

}  // namespace

Support learn_support(Target& target) {
  // Another build of Jostle may ask other questions.
  const auto built = fs::last_write_time("/proc/self/exe").time_since_epoch().count();
  return cached(fs::path("support") / fmt::format("{}-{}", target.build().name, target.build().fingerprint),
                built, [&]() -> Json { return probe(target); });
}

}  // namespace jostle
