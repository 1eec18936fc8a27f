#include "compiler/generate/disguised_model.hpp"

#include "ops/families/classical/common.hpp"
#include "ops/families/classical/forest.hpp"

namespace jostle {
namespace {

constexpr std::size_t most_borrowed_trees = 12;
constexpr int deepest_borrowed_split = 3;
constexpr std::size_t longest_borrowed_list = 1 << 15;

/// The top of the tree at `position`, added to `copy`. One of the leaves below stands for the rest.
std::size_t copy_tree_top(const classical::Forest& forest, std::size_t position, int depth,
                          classical::Forest& copy) {
  for (std::size_t steps = 0; depth == 0 && !forest.nodes[position].is_leaf(); ++steps) {
    require(steps < forest.nodes.size(), "a tree has a cycle");
    position = forest.nodes[position].yes;
  }
  classical::TreeNode node = forest.nodes[position];
  if (!node.is_leaf()) {
    node.yes = copy_tree_top(forest, node.yes, depth - 1, copy);
    node.no = copy_tree_top(forest, node.no, depth - 1, copy);
  }
  copy.nodes.push_back(std::move(node));
  return copy.nodes.size() - 1;
}

void thin_forest(Node& node, Random& random) {
  const classical::Forest forest = classical::read_forest(node);
  classical::Forest thin{.type = forest.type};
  for (const std::size_t root : forest.roots | std::views::take(most_borrowed_trees))
    thin.roots.push_back(copy_tree_top(forest, root, deepest_borrowed_split, thin));
  // The first few features are still there when the input is shortened.
  std::int64_t last = 0;
  for (const classical::TreeNode& each : forest.nodes) last = std::clamp<std::int64_t>(each.feature, last, 3);
  for (classical::TreeNode& each : thin.nodes) {
    each.feature = each.is_leaf() ? 0 : random.between(0, last);
    each.passes_nan = each.passes_nan && random.chance(0.5);
  }
  classical::replace_forest(node, thin);
}

/// Only whether any is negative stays, since that tells probabilities from margins. A NaN is a mark.
void redraw_numbers(std::span<double> numbers, Random& random) {
  const bool has_negative = std::ranges::any_of(numbers, [](double x) { return x < 0; });
  for (double& number : numbers) {
    if (!std::isnan(number)) number = static_cast<float>(has_negative ? random.normal() : random.unit() / 4);
  }
}

/// Whether its integers only say how the model is laid out.
bool is_layout(const std::string& name) {
  return name.ends_with("ids") || name.starts_with("nodes_") ||
         contains(std::array{"tree_roots", "vectors_per_class", "inputdimensions"}, name);
}

void redraw_attribute(const std::string& name, Attribute& attribute, Random& random) {
  if (auto* reals = std::get_if<std::vector<double>>(&attribute)) {
    if (reals->size() > longest_borrowed_list) throw TooLarge("{} is too long to borrow", name);
    // A kernel's last parameter is its degree.
    redraw_numbers(std::span(*reals).first(name == "kernel_params" && reals->size() == 3 ? 2 : reals->size()),
                   random);
  } else if (auto* real = std::get_if<double>(&attribute)) {
    redraw_numbers({real, 1}, random);
  } else if (auto* tensor = std::get_if<Tensor>(&attribute); tensor != nullptr && is_float(tensor->type)) {
    std::vector numbers(tensor->reals().begin(), tensor->reals().end());
    redraw_numbers(numbers, random);
    *tensor = make_tensor(tensor->type, real_list(numbers));
  } else if (tensor != nullptr && !is_layout(name)) {
    *tensor =
        make_tensor(tensor->type == Type::string ? Type::int64 : tensor->type, at::arange(tensor->size()));
  } else if (auto* integers = std::get_if<Shape>(&attribute); integers != nullptr && !is_layout(name)) {
    *integers = all_axes(std::ssize(*integers));
  }
}

}  // namespace

Node disguised_model(Node node, Random& random) {
  const Schema* schema = find_schema(node.op, max_opset());
  if (schema == nullptr || find_operator(node.op) == nullptr)
    throw Unsupported("the reference lacks {}", node.op);
  if (classical::has_forest(node)) thin_forest(node, random);
  Attributes attributes;
  for (auto& [name, attribute] : node.attributes) {
    if (!schema->attributes.contains(name)) throw Unsupported("the reference lacks the attribute {}", name);
    if (contains(std::array{"default_string", "default_int64", "replaced_value_int64"}, name)) continue;
    if (const auto* strings = std::get_if<Names>(&attribute); strings != nullptr && name != "nodes_modes") {
      const std::string wide = replaced(name, "_strings", "_int64s");
      attributes[schema->attributes.contains(wide) ? wide : replaced(name, "_strings", "_ints")] =
          all_axes(std::ssize(*strings));
      continue;
    }
    redraw_attribute(name, attribute, random);
    attributes[name] = std::move(attribute);
  }
  node.attributes = std::move(attributes);
  return node;
}

}  // namespace jostle
