#include "compiler/generate/recipe.hpp"

namespace jostle {
namespace {

Policy within(const Support& support, Policy policy) {
  if (!support.has_local_functions) policy.local_function_chance = 0;
  if (!support.has_second_runs) policy.second_run_chance = 0;
  return policy;
}

/// A partial table does not list each kernel that the range, or the lack of a whole subject, leaves out.
bool lacks_broadly(const Support& support, const Node& node, const Schema& schema, const Values& values) {
  const auto is_ruled_out = [&](const std::string& name) {
    return !name.empty() && support.rules_out(values.at(name).type, values.at(name).is_sequence());
  };
  if (std::ranges::any_of(node.outputs, is_ruled_out)) return true;
  const std::size_t place = find_operator(node.op)->subject_input;
  const std::string& subject = place < node.inputs.size() ? node.inputs[place] : node.outputs.front();
  return !subject.empty() && support.lacking.contains(subject_key(schema, values.at(subject).type));
}

}  // namespace

const Formal& subject_formal(const Operator& op, const Schema& schema) {
  return op.subject_input == Operator::result_type ? schema.output(0) : schema.input(op.subject_input);
}

Repertoire::Repertoire(Policy run_policy, Support run_support)
    : policy(within(run_support, std::move(run_policy))), support(std::move(run_support)) {
  fill_menus();
}

void Repertoire::narrow_to(const Support& learnt) {
  support.narrow_to(learnt);
  fill_menus();
}

void Repertoire::fill_menus() {
  menus_.clear();
  opsets_.clear();
  for (int opset = min_opset; opset <= support.max_opset; ++opset) {
    for (const Operator& op : all_operators()) {
      const Schema* schema = find_schema(op.name, opset);
      if (!op.draw || schema == nullptr || !allows(op.name) || support.range.lacks_domain_of(op.name))
        continue;
      const Formal& formal = subject_formal(op, *schema);
      for (const Type type : formal.types) {
        if (support.rules_out(type, !formal.takes_tensors) ||
            support.lacking.contains(subject_key(*schema, type)))
          continue;
        const bool takes_sequence = !formal.takes_tensors && op.subject_input != Operator::result_type;
        menus_[{opset, type, takes_sequence}].push_back(&op);
        if (takes_sequence && !allows("SequenceConstruct") && !allows("SplitToSequence"))
          menus_[{opset, type, false}].push_back(&op);
        if (!contains(opsets_, opset)) opsets_.push_back(opset);
      }
    }
  }
  if (opsets_.empty()) throw InputError("the target supports none of the chosen operators");
}

const Repertoire::Menu& Repertoire::menu(int opset, Type type, bool sequence) const {
  static const Menu nothing;
  const auto found = menus_.find({opset, type, sequence});
  return found == menus_.end() ? nothing : found->second;
}

bool Repertoire::allows(const std::string& op) const {
  return policy.operators.empty() || op == "Constant" || contains(policy.operators, op);
}

bool Repertoire::admits(const Node& node, int opset, const Values& values) const {
  const Schema& schema = *find_schema(node.op, opset);
  const auto is_declared = [&](const auto& attribute) { return schema.attributes.contains(attribute.first); };
  return allows(node.op) && !support.range.lacks_domain_of(node.op) &&
         std::ranges::all_of(node.attributes, is_declared) &&
         !(support.is_partial && lacks_broadly(support, node, schema, values)) &&
         !support.lacking.contains(kernel_key(node, schema, values));
}

Recipe::Recipe(const Repertoire& run_repertoire, Random& source, int case_opset, Type case_type)
    : repertoire(run_repertoire),
      policy(run_repertoire.policy),
      random(source),
      leaves(policy, source),
      opset(case_opset),
      main_type(case_type),
      swarm_salt_(source.bits()) {}

const Operator* Recipe::draw_operator(const Tensor& subject, bool unbiased) {
  const Repertoire::Menu& menu = repertoire.menu(opset, subject.type, subject.is_sequence());
  if (menu.empty()) return nullptr;
  const std::vector<double> weights = map_to_vector(menu, [&](const Operator* op) {
    const bool favoured =
        !unbiased && Random(swarm_salt_, op - all_operators().data()).chance(favoured_share * op->weight);
    return favoured ? 200 : op->weight;
  });
  return menu[random.weighted(weights)];
}

}  // namespace jostle
