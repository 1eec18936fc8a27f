#include "compiler/findings/trigger.hpp"

#include <onnx/common/version.h>
#include <onnx/defs/schema.h>

#include "base/markdown.hpp"
#include "compiler/findings/causes.hpp"
#include "compiler/findings/listing.hpp"
#include "compiler/findings/model_traits.hpp"
#include "compiler/findings/severity.hpp"
#include "graph/domains.hpp"
#include "graph/edit.hpp"

namespace jostle {
namespace {

constexpr std::size_t most_triggers = 3;
constexpr std::size_t most_operators_named = 6;
constexpr std::size_t longest_value = 24;
constexpr std::size_t longest_quote = 700;

struct Trigger {
  std::string words;
  /// The operator, and what its specification says of this. Both may be empty.
  std::string op;
  std::string rule;
};

/// Those that no other operator could stand in for.
std::vector<const Node*> needed_nodes(const Graph& graph, const Pattern& pattern) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(pattern.nodes, kin_of(node.op), &NodePattern::kin) > 0) nodes.push_back(&node);
  }
  return nodes;
}

std::string versioned(const Schema& schema) {
  return is_contrib(schema.op) ? schema.op : fmt::format("{}-{}", schema.op, schema.version);
}

/// Empty for one that ONNX Runtime adds to the default domain, and does not document.
std::string page_of(const std::string& op) {
  if (domain_of(op) == runtime_domain) return "";
  if (domain_of(op) == microsoft_domain)
    return "https://github.com/microsoft/onnxruntime/blob/main/docs/ContribOperators.md#" + op;
  return fmt::format("https://onnx.ai/onnx/operators/onnx_{}_{}.html", replaced(domain_of(op), ".", ""),
                     bare_name(op));
}

// Jostle has only the signatures of contrib operators, so their descriptions are empty.
std::string input_description(const Schema& schema, std::size_t index) {
  if (schema.source == nullptr) return "";
  return schema.source->inputs()[std::min(index, schema.inputs.size() - 1)].GetDescription();
}
const onnx::OpSchema::Attribute* declaration_of(const Schema& schema, const std::string& attribute) {
  return schema.source == nullptr ? nullptr : &schema.source->attributes().at(attribute);
}

/// The keys are traits of patterns.
const std::map<std::string, std::string> trait_words{
    {"inner output", "an inner result that is an output too"},
    {"constant base", "a constant base"},
    {"broadcasts up", "an operand that broadcasts to a larger shape"},
    {"large values", "large values"},
    {"in a local function", "a local function"},
    {"second run", "a second run"}};

/// Whether the case could have had float32 in its place, which the reducer has then tried.
bool is_chosen(Type type, const Trial& trial) {
  Graph graph = trial.graph;
  retype(graph, type, Type::float32, /*casts_too=*/true);
  const std::optional<Trial> other = try_trial(std::move(graph));
  return other && other->model != trial.model;
}

/// Whether the node would be valid without input `index`, or without those from there on, which the reducer
/// has then tried.
bool is_chosen(const Node& node, std::size_t index, const Trial& trial) {
  return std::ranges::any_of(std::array{index + 1, node.inputs.size()}, [&](std::size_t end) {
    Graph graph = trial.graph;
    Names& inputs = graph.nodes[&node - trial.graph.nodes.data()].inputs;
    std::ranges::fill(std::span(inputs).subspan(index, end - index), "");
    prune(graph);
    return try_trial(std::move(graph)).has_value();
  });
}

/// Whether it skips a zero point, and has none that it could do without.
bool skips_zero_points(const Node& node, const Schema& schema) {
  bool skips = false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!schema.input(i).optional || !schema.input(i).name.ends_with("zero_point")) continue;
    if (!node.inputs[i].empty()) return false;
    skips = true;
  }
  return skips;
}

/// The reducer ends at small counting numbers, or at 0 for data, so that any other may matter. Those go to
/// `lesser`.
void add_operand_triggers(const Node& node, const Trial& trial, std::vector<Trigger>& triggers,
                          std::vector<Trigger>& lesser) {
  const Schema& schema = *find_schema(node.op, trial.graph.opset);
  const std::set<std::string> traits = traits_of(node, trial.graph, trial.oracle.values());
  if (skips_zero_points(node, schema)) lesser.insert(lesser.begin(), {"an omitted zero point"});
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Formal& formal = schema.input(i);
    const Tensor& operand = trial.oracle.values().at(node.inputs[i]);
    const std::string description = input_description(schema, i);
    const bool is_axes = is_axis(formal.name);
    if (traits.contains("input " + formal.name) && is_chosen(node, i, trial))
      triggers.push_back({fmt::format("the input `{}`", formal.name)});
    if (is_axes && any_set(operand.data < 0))
      triggers.push_back({fmt::format("negative `{}`", formal.name), versioned(schema), description});
    if (contains(formal.types, Type::float32) && is_chosen(operand.type, trial))
      triggers.push_back({std::string(name_of(operand.type)), versioned(schema),
                          fmt::format("{} may be {}.", formal.name, operand.type)});
    const at::Tensor numbers = operand.as_real();
    const std::string text = list_elements(operand, 4);
    const int least_usual = i == 0 || bit_width(operand.type) <= 8 ? 0 : 1;
    if (!is_axes && trial.graph.leaves.contains(node.inputs[i]) && operand.type != Type::boolean &&
        text.size() <= longest_value && operand.size() <= 4 &&
        any_set((numbers < least_usual) | numbers.signbit() | (numbers != numbers.round())))
      lesser.push_back({fmt::format("`{}={}`", formal.name, operand.rank() == 0 ? text : "[" + text + "]"),
                        versioned(schema), description});
  }
}

/// Adds those that say how much or where, and so seldom matter, to `lesser`.
void add_attribute_triggers(const Node& node, const Schema& schema, std::vector<Trigger>& triggers,
                            std::vector<Trigger>& lesser) {
  if (domain_of(node.op) == ml_domain) {
    for (const std::string& words : model_traits(node)) triggers.push_back({words});
    return;
  }
  for (const auto& [name, value] : node.attributes) {
    if (!is_telling(name, value, schema) || std::holds_alternative<Body>(value)) continue;
    const std::string trait = attribute_trait(node.op, name, value);
    const onnx::OpSchema::Attribute* declared = declaration_of(schema, name);
    // One that must be given ends at 0 if it does not matter.
    const bool is_required = declared != nullptr ? declared->required : !schema.attributes.at(name);
    if (is_required && list_attribute(value) == "0") continue;
    const std::string text = list_attribute(value);
    const bool shows_value =
        text.size() <= longest_value && !std::holds_alternative<Tensor>(value) && name != "to";
    const std::string words = trait == "negative axis" ? fmt::format("negative `{}`", name)
                              : name == "to"
                                  ? fmt::format("a cast to {}", type_from_onnx(std::get<std::int64_t>(value)))
                                  : fmt::format("`{}{}`", name, shows_value ? "=" + text : "");
    (trait.empty() || name == "to" ? lesser : triggers)
        .push_back({words, versioned(schema), declared != nullptr ? declared->description : ""});
  }
}

std::string shapes_in_words(const Trial& trial, const std::vector<const Node*>& nodes) {
  Names shapes;
  for (const Node* node : nodes) {
    for (const std::string& name : node->inputs) {
      const auto leaf = trial.graph.leaves.find(name);
      if (leaf == trial.graph.leaves.end() || leaf->second.is_sequence() || shapes.size() == most_triggers)
        continue;
      const std::string shape = fmt::format("{}", leaf->second.shape());
      if (leaf->second.rank() > 0 && !contains(shapes, shape)) shapes.push_back(shape);
    }
  }
  return shapes.empty()
             ? ""
             : fmt::format("{} {}", shapes.size() == 1 ? "shape" : "shapes", join_with_and(shapes));
}

/// The most telling first.
std::vector<Trigger> triggers_of(const Failure& failure, const Pattern& pattern) {
  const Trial& trial = failure.trial;
  const std::vector<const Node*> nodes = needed_nodes(trial.graph, pattern);
  std::vector<Trigger> all;
  std::vector<Trigger> lesser;
  if (!failure.pass.empty() && !pattern.cause.empty() && mentions(pattern.cause, " ") &&
      !faults_model(failure.judgement.stage))
    all.push_back({pattern.cause});
  for (const std::string& oddity : oddities_of(trial)) {
    if (mentions(oddity, " ") && oddity != "training mode") all.push_back({oddity});
  }
  for (const std::string& mark : pattern.marks) {
    if (mark.starts_with("a ")) all.push_back({mark});
  }
  for (const auto& [trait, words] : trait_words) {
    const bool is_said =
        trait == "large values" && std::ranges::count(all, "extreme values", &Trigger::words) > 0;
    if (pattern.has_trait(trait) && !is_said) all.push_back({words});
  }
  for (const auto& [key, value] : trial.graph.settings)
    all.push_back({fmt::format("`{}={}`", one_line(key), one_line(value))});
  if (!trial.graph.symbols.empty()) all.push_back({"symbolic sizes"});
  for (const Node* node : nodes) {
    add_attribute_triggers(*node, *find_schema(node->op, trial.graph.opset), all, lesser);
    add_operand_triggers(*node, trial, all, lesser);
  }
  if (pattern.has_trait("keepdims=0")) all.push_back({"`keepdims=0`"});
  if (all.empty()) {
    // Most constants of a long pattern are only what its pass looks for.
    if (nodes.size() <= 2) all = lesser;
    if (const std::string shapes = shapes_in_words(trial, nodes); all.size() < 2 && !shapes.empty())
      all.push_back({shapes});
  }
  std::set<std::string> said;
  std::erase_if(all, [&](const Trigger& each) { return !said.insert(each.words).second; });
  return all;
}

/// Why the model counts as valid.
std::string validity_of(const Graph& graph) {
  Names contrib = list_operators(graph);
  const std::size_t standard = std::erase_if(contrib, std::not_fn(is_contrib));
  const std::string by_onnx =
      fmt::format("is valid in opset {} of onnx {}, whose checker passes it with strict shape inference",
                  graph.opset, onnx::LAST_RELEASE_VERSION);
  if (contrib.empty()) return "The model " + by_onnx;
  return fmt::format("ONNX Runtime defines {}, and the model keeps to {} there{}", join_with_and(contrib),
                     contrib.size() == 1 ? "its definition" : "their definitions",
                     standard > 0 ? ". The rest " + by_onnx : "");
}

std::string block_quote(std::string_view text) {
  return "> " + escape_markdown(one_line(text, longest_quote)) + "\n";
}

}  // namespace

bool is_telling(const std::string& name, const Attribute& value, const Schema& schema) {
  if (!schema.attributes.contains(name) || is_default(value, schema.attributes.at(name))) return false;
  const auto* list = std::get_if<Shape>(&value);
  const std::int64_t usual = name == "strides" || name == "dilations" ? 1 : 0;
  const bool has_usual = usual == 1 || name == "pads" || name == "output_padding";
  return list == nullptr || !has_usual || std::ranges::count(*list, usual) < std::ssize(*list);
}

std::string deed_of(const Judgement& judgement) {
  if (judgement.is_lost_support) return "is no longer supported";
  if (judgement.stage == form_stage || judgement.stage == operands_stage) return "gives an invalid model";
  if (judgement.stage == declarations_stage) return "declares a wrong shape or type";
  if (judgement.stage == interface_stage) return "changes an input or output";
  if (judgement.verdict == Verdict::error) return "fails";
  if (judgement.verdict == Verdict::timeout) return "hangs";
  if (judgement.verdict == Verdict::crash) return judgement.exceeds_memory ? "runs out of memory" : "crashes";
  return "gives a " + replaced(format_as(judgement.verdict), "-", " ");
}

std::string title_of(const Failure& failure, const Pattern& pattern, const Target& target) {
  const Judgement& judgement = failure.judgement;
  if (pattern.cause.ends_with(misinferred))
    return fmt::format("{}, so that the model {}", pattern.cause, deed_of(judgement));
  Names operators = list_operators(failure.trial.graph);
  std::erase_if(operators, [&](const std::string& op) { return !pattern.has_kin(kin_of(op)); });
  operators.resize(std::min(operators.size(), most_operators_named));
  if (operators.empty() && !failure.trial.graph.nodes.empty())
    operators = {failure.trial.graph.nodes.back().op};
  std::string title = operators.empty() ? (judgement.needs_optimizer ? "an empty graph" : "An empty graph")
                                        : fmt::to_string(fmt::join(operators, ", "));
  if (judgement.needs_optimizer) {
    const std::string whole = target.traits().only_optimizes() ? target.build().name : "Optimisation";
    // The name of a pass says more than a long list of what it fuses.
    title = !failure.pass.empty() && operators.size() > 3
                ? one_line(failure.pass)
                : fmt::format("{} on {}", failure.pass.empty() ? whole : one_line(failure.pass), title);
  }
  if (judgement.is_lost_support && operators.empty())
    return fmt::format("Opset {} is no longer supported", failure.trial.graph.opset);
  title += " " + deed_of(judgement);
  if (failure.trial.graph.settings.contains("threads")) return title + " in several threads";
  Names words = map_to_vector(triggers_of(failure, pattern), [](const Trigger& each) { return each.words; });
  words.resize(std::min(words.size(), most_triggers));
  if (words.empty()) return title;
  return fmt::format("{} {} {}", title, judgement.needs_optimizer ? "with" : "on", join_with_and(words));
}

std::string rule_of(const Failure& failure, const Pattern& pattern, const Target& target) {
  const Graph& graph = failure.trial.graph;
  const Verdict verdict = failure.judgement.verdict;
  Names links;
  for (const std::string& op : list_operators(graph)) {
    if (const std::string page = page_of(op); !page.empty())
      links.push_back(fmt::format("[{}]({})", versioned(*find_schema(op, graph.opset)), page));
  }
  const char* duty = target.traits().rewrites
                         ? "a rewrite must give a valid model, with the same inputs, outputs and results"
                     : failure.judgement.needs_optimizer
                         ? "an optimisation must leave it running, with the same results"
                     : is_stop(verdict) ? "it must run, or be refused as unsupported"
                                        : "its results must be those that its operators define";
  std::string text =
      fmt::format("{}. So {}.{}\n", validity_of(graph), duty,
                  links.empty() ? "" : fmt::format(" Specification: {}.", fmt::join(links, ", ")));
  if (const auto nodes = needed_nodes(graph, pattern); nodes.size() == 1 && !is_stop(verdict)) {
    const Schema& schema = *find_schema(nodes.front()->op, graph.opset);
    if (const char* doc = schema.source != nullptr ? schema.source->doc() : nullptr)
      text += fmt::format("\n{} says:\n\n{}", versioned(schema), block_quote(doc));
  }
  for (const Trigger& each : triggers_of(failure, pattern)) {
    if (!each.rule.empty())
      text += fmt::format("\n{} on {}:\n\n{}", each.op, each.words, block_quote(each.rule));
  }
  return text;
}

}  // namespace jostle
