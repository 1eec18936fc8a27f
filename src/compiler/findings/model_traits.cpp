#include "compiler/findings/model_traits.hpp"

#include "compiler/findings/pattern.hpp"
#include "ops/families/classical/common.hpp"
#include "ops/families/classical/forest.hpp"

namespace jostle {

std::set<std::string> model_traits(const Node& node) {
  std::set<std::string> traits;
  const Schema& schema = *find_schema(node.op, max_opset());
  for (const auto& [name, value] : node.attributes) {
    if (is_default(value, schema.attributes.at(name))) continue;
    if (name == "kernel_type" || name == "norm")
      traits.insert(fmt::format("`{}={}`", name, one_line(std::get<std::string>(value), 20)));
    if (contains(std::array{"aggregate_function", "post_transform", "one_class", "prob_a", "zeros"}, name))
      traits.insert(fmt::format("`{}`", name));
    if (name.starts_with("base_values")) traits.insert("`base_values`");
    const std::optional<Tensor> keys =
        name.starts_with("keys_") ? classical::list_in(node, name) : std::nullopt;
    if (keys && classical::has_repeats(*keys)) traits.insert(repeated_key);
  }
  const bool is_binary = node.op.ends_with("Classifier") && classical::labels_in(node).size() == 2;
  if (!classical::has_forest(node)) {
    if (is_binary) traits.insert("two classes");
    return traits;
  }
  const classical::Forest forest = classical::read_forest(node);
  if (is_binary)
    traits.insert(forest.votes_for_one_target() ? "one score for two classes"
                                                : "a score for each of two classes");
  if (forest.roots.size() > 16) traits.insert("many trees");
  for (const classical::TreeNode& each : forest.nodes) {
    if (each.is_leaf()) continue;
    if (each.yes == each.no && forest.roots.size() > 1) traits.insert("a tree that is one leaf");
    if (forest.is_chained(each)) traits.insert("a chain of tests");
    if (each.test != classical::Test::at_most) traits.insert(fmt::format("`{}`", name_of(each.test)));
  }
  return traits;
}

}  // namespace jostle
