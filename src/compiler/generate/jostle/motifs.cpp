#include "compiler/generate/jostle/motifs.hpp"

#include "compiler/generate/jostle/mutation.hpp"
#include "graph/functions.hpp"

namespace jostle {
namespace {

/// Motifs count axes from the back, which older opsets do not allow.
constexpr int oldest_motif_opset = 11;

Evaluated quantized(const Evaluated& plain, Recipe& recipe) {
  Edit edit{plain.graph, plain.run.values(), recipe};
  quantize_node(edit, recipe.random.chance(0.5) ? edit.some_node() : edit.graph.nodes.size() - 1);
  return evaluate(std::move(edit.graph), recipe);
}

void hide_leading_sizes(Graph& graph) {
  for (const std::string& name : graph.inputs) {
    const Tensor& input = graph.leaves.at(name);
    if (input.rank() < 2) continue;
    graph.symbols[name] = {"batch", "length"};
    graph.symbols[name].resize(input.rank());
  }
}

}  // namespace

const std::vector<Motif>& all_motifs() {
  static const std::vector<Motif> motifs = [] {
    std::vector<Motif> all;
    for (const auto family :
         {activation_motifs, kernel_motifs, language_model_motifs, layer_motifs, layout_motifs, merger_motifs,
          redundancy_motifs, scale_motifs, shape_motifs, storage_motifs, transformer_motifs})
      std::ranges::copy(family(), std::back_inserter(all));
    return all;
  }();
  return motifs;
}

Evaluated write_motif(const Motif& motif, Recipe& recipe) {
  const int newest = recipe.repertoire.support.max_opset;
  if (recipe.opset < oldest_motif_opset && !motif.rewriter_weight)
    recipe.opset = static_cast<int>(recipe.random.between(std::min(oldest_motif_opset, newest), newest));
  const bool as_traced = motif.traced && recipe.random.chance(0.7);
  if (as_traced) recipe.opset = std::min(newest, recipe.random.one_of({11, 12}));
  const bool quantizes = recipe.random.chance(motif.quantized_chance);
  if (quantizes || as_traced || !(is_float(recipe.main_type) || motif.any_type))
    recipe.main_type = Type::float32;
  GrowingGraph growing(recipe);
  Sketch sketch(growing);
  motif.write(sketch);
  Evaluated written = std::move(growing).finish();
  // Exposing a value is for the mutators, or a long motif would hardly ever come out whole.
  std::erase_if(written.graph.outputs,
                [&](const std::string& name) { return written.graph.is_consumed(name); });
  if (as_traced) hide_leading_sizes(written.graph);
  if (written.run.notes().refusals() > 0 || written.graph.size() == 0) throw Misfit("a target may refuse it");
  return quantizes ? quantized(written, recipe) : written;
}

Evaluated draw_motif(Recipe& recipe) {
  const std::vector<double> weights = map_to_vector(all_motifs(), [&](const Motif& motif) {
    if (motif.is_huge && !recipe.leaves.is_huge()) return 0.0;
    const Support& support = recipe.repertoire.support;
    if (support.range.lacks_domain_of(motif.extension)) return 0.0;
    return support.rewrites ? motif.rewriter_weight.value_or(motif.weight) : motif.weight;
  });
  return write_motif(all_motifs()[recipe.random.weighted(weights)], recipe);
}

Evaluated draw_function_body(Recipe& recipe) {
  Names defined;
  for (const Operator& op : all_operators()) {
    const Schema* schema = find_schema(op.name, recipe.opset);
    if (op.draw && schema != nullptr && schema->has_function_body) defined.push_back(op.name);
  }
  if (defined.empty()) throw Misfit("no function in this opset");
  GrowingGraph growing(recipe);
  Sketch sketch(growing);
  sketch.draw(sketch.input(sketch.any_shape(1, 4)), defined);
  auto [graph, run] = std::move(growing).finish();
  const Node call = graph.nodes.back();
  const FunctionBody body = expand_function(call, graph.opset, run.values(), NameSource(graph));
  graph.nodes.pop_back();
  graph.opset = std::max(graph.opset, body.opset);
  // As initializers, the body's constants are open to the mutators.
  for (const Node& node : body.nodes) {
    if (node.op != "Constant") {
      graph.nodes.push_back(node);
      continue;
    }
    run.append(node);
    graph.leaves[node.outputs.front()] = run.values().at(node.outputs.front());
  }
  return evaluate(std::move(graph), recipe);
}

}  // namespace jostle
