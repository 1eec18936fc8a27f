#include "compiler/generate/probe.hpp"

#include <ranges>

#include "base/cache.hpp"
#include "base/files.hpp"
#include "compiler/generate/growing_graph.hpp"
#include "graph/proto.hpp"
#include "targets/exchange.hpp"

namespace jostle {
namespace {

/// Drawing stops once this many nodes in a row needed no kernel that was not already asked about.
constexpr int fruitless_draws = 30;
/// Some operators fit few subjects, so the first node may take longer.
constexpr int first_draws = 100;
/// For each version of an operator.
constexpr int form_draws = 24;
/// For each type of subject, on a target that is slow to ask. OneHot alone has thousands.
constexpr std::size_t most_slow_kernels = 16;
constexpr std::array basic_operators{"Relu", "Add", "Identity"};

/// A graph of one such node, if the draw gives one.
std::optional<Evaluated> draw_alone(Recipe& recipe, const Operator& op) {
  GrowingGraph growing(recipe);
  if (!growing.try_node(op, growing.new_subject())) return std::nullopt;
  return std::move(growing).finish();
}

/// Calls `visit` with each version of the operator that has a kernel of its own.
void for_each_version(const Operator& op, int newest, const std::function<void(const Schema&)>& visit) {
  for (int opset = min_opset; opset <= newest && op.draw; ++opset) {
    const Schema* schema = find_schema(op.name, opset);
    if (schema != nullptr && kernel_opset(*schema) == opset) visit(*schema);
  }
}

/// Small and ordinary nodes of one operator. A body then holds only what every target has.
Policy plain_policy(const Operator& op) {
  return {.operators = {op.name, "Identity"},
          .leaf_elements = 48,
          .large_chance = 0,
          .huge_chance = 0,
          .empty_chance = 0,
          .non_finite_chance = 0,
          .large_integer_chance = 0,
          .reuse_chance = 0,
          .constant_subject_chance = 0,
          .keep_dull_chance = 1};
}

int newest_opset(Target& target) {
  const Tensor x{Type::float32, at::ones({1}, at::kDouble)};
  for (const char* op : basic_operators) {
    Graph graph = trivial_case(op, max_opset()).first;
    for (; graph.opset >= min_opset; --graph.opset) {
      if (!is_lacking(target, graph, {{"y", x}})) return graph.opset;
    }
  }
  return max_opset();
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
  if (!contains(drawable_types(support.range, {type}), type)) {
    support.lacking.insert(subject_key(schema, type));
    return;
  }
  // A bool may serve as a condition instead of as data.
  const bool many = has_other_types(op, schema) || (type == Type::boolean && op.subject_input == 1);
  std::map<std::string, bool> asked;
  Random random(stable_hash(subject_key(schema, type)));
  // The more kernels there are, the more seldom each is drawn.
  const auto patience = [&]() -> std::int64_t {
    if (is_slow_to_ask(target) && asked.size() >= most_slow_kernels) return 0;
    return many ? std::max<std::int64_t>(fruitless_draws, 3 * std::ssize(asked)) : 0;
  };
  for (int fruitless = 0; fruitless < (asked.empty() ? first_draws : patience()); ++fruitless) {
    Recipe recipe(everything, random, schema.opset, type);
    recipe.any_type_chance = 1;
    const std::optional<Evaluated> drawn = draw_alone(recipe, op);
    if (!drawn) continue;
    const auto& [graph, run] = *drawn;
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

/// Finds the fewest forms that account for the refusals, among those that the target never took.
void probe_forms(Target& target, const Operator& op, const Schema& schema, Support& support) {
  std::vector<Type> types = subject_formal(op, schema).types;
  std::erase_if(types, [&](Type type) { return support.lacking.contains(subject_key(schema, type)); });
  if (types.empty()) return;
  Policy policy = plain_policy(op);
  policy.empty_chance = 0.1;
  policy.runtime_parameter_chance = 0.2;
  const Repertoire repertoire(policy, {.max_opset = support.max_opset});
  Random random(stable_hash(op.name), schema.opset);
  std::set<std::uint64_t> taken;
  std::vector<std::vector<std::uint64_t>> refused;
  for (int draw = 0; draw < form_draws + 4 * std::min(std::ssize(refused), std::int64_t{form_draws});
       ++draw) {
    Recipe recipe(repertoire, random, schema.opset, random.pick(types));
    const std::optional<Evaluated> drawn = draw_alone(recipe, op);
    if (!drawn) continue;
    const auto& [graph, run] = *drawn;
    if (support.lacking.contains(kernel_key(graph.nodes.back(), schema, run.values())) ||
        !support.range.excess_in(graph, run.values()).empty())
      continue;
    const std::vector<std::uint64_t> forms = forms_of(graph.nodes.back(), graph, run.values());
    if (is_lacking(target, graph, run.values())) {
      refused.push_back(forms);
    } else {
      taken.insert(forms.begin(), forms.end());
    }
  }
  while (true) {
    std::map<std::uint64_t, int> counts{{0, 0}};
    for (const std::uint64_t form : std::views::join(refused)) counts[form] += taken.contains(form) ? 0 : 1;
    const auto [worst, count] =
        *std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
    if (count < 2) return;
    support.refused_forms.insert(worst);
    std::erase_if(refused, [form = worst](const auto& forms) { return contains(forms, form); });
  }
}

/// For a target that must compile and run to answer: one question for each operator and for each type.
/// A type that the `chosen` operators never take is held to be lacking in those `concerned`, or else in all.
void probe_operators(Target& target, const Names& chosen, const Names& concerned, Support& support) {
  const auto lacks = [&](const Operator& op, const Schema& schema, Type type) {
    const Repertoire repertoire(plain_policy(op), {.max_opset = support.max_opset});
    Random random(stable_hash(subject_key(schema, type)));
    for (int draw = 0; draw < first_draws; ++draw) {
      Recipe recipe(repertoire, random, schema.opset, type);
      recipe.any_type_chance = 0;
      if (const std::optional<Evaluated> drawn = draw_alone(recipe, op))
        return is_lacking(target, drawn->graph, drawn->run.values());
    }
    return false;
  };
  std::map<Type, int> refusals;
  std::set<Type> taken;
  std::set<std::string> lacking_operators;
  for (const Operator& op : all_operators()) {
    const Schema* schema = find_schema(op.name, support.max_opset);
    if (!op.draw || schema == nullptr || !contains(chosen, op.name)) continue;
    const std::vector<Type>& types = subject_formal(op, *schema).types;
    const auto usual = std::ranges::find_first_of(all_types, types);
    if (usual == all_types.end() || lacks(op, *schema, *usual)) {
      lacking_operators.insert(op.name);
      continue;
    }
    taken.insert(*usual);
    for (const Type type : types) {
      if (taken.contains(type) || refusals[type] == 2) continue;
      lacks(op, *schema, type) ? void(++refusals[type]) : void(taken.insert(type));
    }
  }
  for (const Operator& op : all_operators()) {
    if (!concerned.empty() && !contains(concerned, op.name)) continue;
    for_each_version(op, support.max_opset, [&](const Schema& schema) {
      for (const Type type : subject_formal(op, schema).types) {
        if (lacking_operators.contains(op.name) || (refusals[type] > 0 && !taken.contains(type)))
          support.lacking.insert(subject_key(schema, type));
      }
    });
  }
}

void probe_scaffolding(Target& target, Support& support) {
  Graph graph = trivial_case("Relu", support.max_opset).first;
  const Values values{{"y", graph.leaves.at("x")}};
  graph.nodes.front().outlined = true;
  support.has_local_functions = !is_lacking(target, graph, values);
  graph.nodes.front().outlined = false;
  graph.second_inputs = graph.leaves;
  support.has_second_runs = !is_lacking(target, graph, values);
}

void probe_versions(Target& target, const Operator& op, Support& support) {
  const Repertoire everything(plain_policy(op), {.max_opset = support.max_opset, .range = support.range});
  for_each_version(op, support.max_opset, [&](const Schema& schema) {
    for (const Type type : subject_formal(op, schema).types)
      probe_kernels(target, everything, op, schema, type, support);
    if (target.traits().probe == Traits::Probe::forms) probe_forms(target, op, schema, support);
  });
}

Support probe(Target& target, const Names& chosen) {
  const Traits::Probe depth = target.traits().probe;
  Support support{.max_opset = newest_opset(target),
                  .range = target.traits().range,
                  .rewrites = target.traits().rewrites};
  probe_scaffolding(target, support);
  if (depth == Traits::Probe::none) return support;
  if (depth == Traits::Probe::operators) {
    probe_operators(target, chosen, {}, support);
    return support;
  }
  for (const Operator& op : all_operators()) {
    if ((depth == Traits::Probe::kernels || contains(chosen, op.name)) &&
        !support.range.lacks_domain_of(op.name))
      probe_versions(target, op, support);
  }
  return support;
}

/// What `compute` gives, kept for this build of the target and this `question`.
Support cached_answer(const Target& target, const std::string& question,
                      const std::function<Json()>& compute) {
  // Another build of Jostle may ask other questions.
  const auto built = fs::last_write_time("/proc/self/exe").time_since_epoch().count();
  // Two copies of an adapter have one fingerprint, but each may drive a compiler that lies beside it.
  const std::string name = fmt::format("{}-{:x}", target.build().fingerprint,
                                       question.empty() ? 0 : stable_hash(question + target.build().path));
  return cached(fs::path("support") / name, built, compute);
}

/// The share of the `chosen` operators that the target takes in some version and type.
double share_supported(const Support& support, Names chosen) {
  std::erase_if(chosen, [&](const std::string& name) { return support.range.lacks_domain_of(name); });
  if (chosen.empty()) return 0;
  return 1 -
         static_cast<double>(unsupported_among(chosen, support).size()) / static_cast<double>(chosen.size());
}

/// A table that leaves out most operators, which a target may owe to a bad night. It is not kept.
struct MeagreTable : std::exception {
  explicit MeagreTable(Support table) : support(std::move(table)) {}
  Support support;
};

}  // namespace

bool is_lacking(Target& target, const Graph& graph, const Values& values) {
  const Traits& traits = target.traits();
  if (!traits.range.excess_in(graph, values).empty()) return true;
  const std::string model = to_proto(graph, values).SerializeAsString();
  Mode mode{.optimize = false, .load_only = true, .fresh_byte = std::nullopt};
  if (traits.probe == Traits::Probe::forms) {
    // Loading one node takes no time, unless it hangs.
    mode.patience = 0.05;
    // Some runtimes miss a kernel only once they run.
    mode.load_only = !traits.is_quick();
  }
  return target.run(model, graph, mode).kind == Outcome::Kind::unsupported;
}

bool takes_anything(Target& target, int opset) {
  return std::ranges::any_of(basic_operators, [&](const char* op) {
    const Graph graph = trivial_case(op, opset).first;
    return !is_lacking(target, graph, {{"y", graph.leaves.at("x")}});
  });
}

Names unsupported_among(Names chosen, const Support& support) {
  std::erase_if(chosen, [&](const std::string& name) {
    const Operator& op = *find_operator(name);
    bool found = false;
    for_each_version(op, support.max_opset, [&](const Schema& schema) {
      for (const Type type : subject_formal(op, schema).types)
        found |= !support.lacking.contains(subject_key(schema, type));
    });
    return found && !support.range.lacks_domain_of(name);
  });
  return chosen;
}

Support learn_support(Target& target, const Names& chosen, const std::function<void()>& on_start) try {
  const bool asks_chosen = target.traits().probe != Traits::Probe::kernels;
  return cached_answer(target, asks_chosen ? to_text(chosen) : "", [&]() -> Json {
    on_start();
    Support support = probe(target, chosen);
    if (share_supported(support, asks_chosen ? chosen : Names{"Add", "Relu"}) < 0.5)
      throw MeagreTable(std::move(support));
    return support;
  });
} catch (const MeagreTable& meagre) {
  return meagre.support;
}

Support learn_basics(Target& target) try {
  return cached_answer(target, "basics", [&]() -> Json {
    Support support{.max_opset = newest_opset(target), .range = target.traits().range, .is_partial = true};
    if (!takes_anything(target, support.max_opset)) throw MeagreTable(std::move(support));
    probe_scaffolding(target, support);
    if (target.traits().probe == Traits::Probe::operators) {
      // A type that such a target lacks would otherwise be learnt once for each operator.
      Support types = support;
      probe_operators(target, {"Add", "Mul", "Equal"}, {}, types);
      if (share_supported(types, {"Add", "Mul", "Equal"}) == 1) return types;
    }
    return support;
  });
} catch (const MeagreTable& meagre) {
  return meagre.support;
}

Support learn_operator(Target& target, const Operator& op, const Support& basics) {
  return cached_answer(target, op.name, [&]() -> Json {
    Support support{.max_opset = basics.max_opset, .range = basics.range};
    if (target.traits().probe == Traits::Probe::operators) {
      probe_operators(target, {op.name}, {op.name}, support);
    } else {
      probe_versions(target, op, support);
    }
    return support;
  });
}

}  // namespace jostle
