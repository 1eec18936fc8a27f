#include "ops/families/classical/forest.hpp"

#include <set>

#include "ops/families/classical/common.hpp"

namespace jostle::classical {
namespace {

const Names test_names{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                       "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
constexpr const char* passes_nan_name = "nodes_missing_value_tracks_true";

/// TreeEnsemble lists its leaves apart and links by position. The older operators link by ids.
bool links_by_position(const std::string& op) { return op.ends_with("Ensemble"); }
std::string vote_prefix(const std::string& op) { return op.ends_with("Classifier") ? "class_" : "target_"; }

Shape integer_column(const Node& node, const std::string& name, std::optional<std::size_t> length = {}) {
  const std::optional<Tensor> list = list_in(node, name);
  if (!list || !is_integer(list->type) || (length && list->integers().size() != *length))
    throw Invalid("{} is missing or of the wrong length", name);
  return {list->integers().begin(), list->integers().end()};
}

std::vector<double> real_column(const Node& node, const std::string& name, std::size_t length) {
  const Tensor list{Type::float64, matrix_in(node, name, 1, static_cast<std::int64_t>(length))};
  return {list.reals().begin(), list.reals().end()};
}

/// With their features and thresholds, but no tests and no links.
std::vector<TreeNode> read_splits(const Node& node, const std::string& thresholds_name) {
  const Shape features = integer_column(node, "nodes_featureids");
  const std::vector<double> thresholds = real_column(node, thresholds_name, features.size());
  const Shape passes_nan = node.attributes.contains(passes_nan_name)
                               ? integer_column(node, passes_nan_name, features.size())
                               : Shape(features.size());
  std::vector<TreeNode> nodes(features.size());
  for (std::size_t i = 0; i < nodes.size(); ++i)
    nodes[i] = {.feature = features[i], .threshold = thresholds[i], .passes_nan = passes_nan[i] != 0};
  return nodes;
}

Forest read_by_ids(const Node& node) {
  const bool is_wide = node.attributes.contains("nodes_values_as_tensor");
  Forest forest{read_splits(node, "nodes_values"), {}, is_wide ? Type::float64 : Type::float32};
  const std::size_t count = forest.nodes.size();
  const Shape trees = integer_column(node, "nodes_treeids", count);
  const Shape ids = integer_column(node, "nodes_nodeids", count);
  std::map<std::int64_t, std::unordered_map<std::int64_t, std::size_t>> positions;
  for (std::size_t i = 0; i < count; ++i) {
    if (!positions.contains(trees[i])) forest.roots.push_back(i);
    require(positions[trees[i]].emplace(ids[i], i).second, "a tree has a node id twice");
  }
  const auto position_of = [&](std::int64_t tree, std::int64_t id) {
    require(positions[tree].contains(id), "a tree lacks a node that is named");
    return positions[tree][id];
  };
  const auto modes = node.attributes.find("nodes_modes");
  const Names* tests = modes == node.attributes.end() ? nullptr : std::get_if<Names>(&modes->second);
  if (tests == nullptr || tests->size() != count)
    throw Invalid("nodes_modes is missing or of the wrong length");
  const Shape yes = integer_column(node, "nodes_truenodeids", count);
  const Shape no = integer_column(node, "nodes_falsenodeids", count);
  for (std::size_t i = 0; i < count; ++i) {
    TreeNode& each = forest.nodes[i];
    each.test = static_cast<Test>(std::ranges::find(test_names, (*tests)[i]) - test_names.begin());
    require(each.test <= Test::leaf && each.test != Test::member, "there is no such mode");
    if (each.is_leaf()) continue;
    each.yes = position_of(trees[i], yes[i]);
    each.no = position_of(trees[i], no[i]);
  }
  const std::string prefix = vote_prefix(node.op);
  const Shape targets = integer_column(node, prefix + "ids");
  const Shape voting_trees = integer_column(node, prefix + "treeids", targets.size());
  const Shape voters = integer_column(node, prefix + "nodeids", targets.size());
  const std::vector<double> weights = real_column(node, prefix + "weights", targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i)
    forest.nodes[position_of(voting_trees[i], voters[i])].votes.push_back({targets[i], weights[i]});
  return forest;
}

Forest read_by_position(const Node& node) {
  Forest forest{read_splits(node, "nodes_splits"), {}, one_list_in(node, {"nodes_splits"}).type};
  const std::size_t count = forest.nodes.size();
  const Shape targets = integer_column(node, "leaf_targetids");
  const std::vector<double> weights = real_column(node, "leaf_weights", targets.size());
  for (std::size_t i = 0; i < targets.size(); ++i)
    forest.nodes.push_back({.votes = {{targets[i], weights[i]}}});
  const auto position_of = [&](std::int64_t index, bool is_leaf) {
    require(index >= 0 && std::cmp_less(index, is_leaf ? targets.size() : count), "a branch leads nowhere");
    return index + (is_leaf ? count : 0);
  };
  for (const auto& [side, link] : {std::pair{"true", &TreeNode::yes}, {"false", &TreeNode::no}}) {
    const Shape indices = integer_column(node, fmt::format("nodes_{}nodeids", side), count);
    const Shape are_leaves = integer_column(node, fmt::format("nodes_{}leafs", side), count);
    for (std::size_t i = 0; i < count; ++i)
      forest.nodes[i].*link = position_of(indices[i], are_leaves[i] != 0);
  }
  const Shape tests = integer_column(node, "nodes_modes", count);
  const Tensor sets{Type::float64, reals_in(node, "membership_values")};
  auto member = sets.reals().begin();
  for (std::size_t i = 0; i < count; ++i) {
    require(tests[i] >= 0 && tests[i] <= static_cast<int>(Test::member), "there is no such mode");
    TreeNode& each = forest.nodes[i];
    each.test = static_cast<Test>(tests[i]);
    if (each.test != Test::member) continue;
    const auto end = std::find_if(member, sets.reals().end(), [](double x) { return std::isnan(x); });
    require(end != sets.reals().end(), "membership_values has too few sets");
    each.members.assign(std::exchange(member, end + 1), end);
  }
  for (const std::int64_t root : integer_column(node, "tree_roots"))
    forest.roots.push_back(position_of(root, false));
  return forest;
}

/// Attributes that grow by one entry at a time.
struct ForestColumns {
  std::map<std::string, Shape> integers;
  std::map<std::string, std::vector<double>> reals;

  void add(const std::string& name, std::integral auto value) {
    integers[name].push_back(static_cast<std::int64_t>(value));
  }
};

Attributes write_by_ids(const Forest& forest, const std::string& prefix) {
  ForestColumns columns;
  Names tests;
  Shape ids(forest.nodes.size());
  for (std::size_t tree = 0; tree < forest.roots.size(); ++tree) {
    const std::vector<std::size_t> order = forest.tree_from(forest.roots[tree]);
    for (std::int64_t id = 0; id < std::ssize(order); ++id) ids[order[id]] = id;
    for (const std::size_t position : order) {
      const TreeNode& each = forest.nodes[position];
      tests.push_back(name_of(each.test));
      columns.add("nodes_treeids", tree);
      columns.add("nodes_nodeids", ids[position]);
      columns.add("nodes_featureids", each.feature);
      columns.add("nodes_truenodeids", each.is_leaf() ? 0 : ids[each.yes]);
      columns.add("nodes_falsenodeids", each.is_leaf() ? 0 : ids[each.no]);
      columns.add(passes_nan_name, each.passes_nan);
      columns.reals["nodes_values"].push_back(each.threshold);
      for (const Vote& vote : each.votes) {
        columns.add(prefix + "treeids", tree);
        columns.add(prefix + "nodeids", ids[position]);
        columns.add(prefix + "ids", vote.target);
        columns.reals[prefix + "weights"].push_back(vote.weight);
      }
    }
  }
  Attributes attributes(columns.integers.begin(), columns.integers.end());
  attributes["nodes_modes"] = tests;
  for (const auto& [name, reals] : columns.reals) {
    const Tensor list = make_tensor(forest.type, real_list(reals));
    if (forest.type == Type::float64) {
      attributes[name + "_as_tensor"] = list;
    } else {
      attributes[name] = std::vector(list.reals().begin(), list.reals().end());
    }
  }
  return attributes;
}

Attributes write_by_position(Forest forest) {
  ForestColumns columns;
  Shape indices(forest.nodes.size() + forest.roots.size());
  std::array<std::int64_t, 2> counts{};
  for (std::size_t root : forest.roots) {
    // A tree that is only a leaf has a node whose branches both lead there.
    if (forest.nodes[root].is_leaf()) {
      forest.nodes.push_back({.test = Test::at_most, .yes = root, .no = root});
      root = forest.nodes.size() - 1;
    }
    const std::vector<std::size_t> order = forest.tree_from(root);
    for (const std::size_t position : order)
      indices[position] = counts[forest.nodes[position].is_leaf() ? 1 : 0]++;
    columns.add("tree_roots", indices[root]);
    for (const std::size_t position : order) {
      const TreeNode& each = forest.nodes[position];
      if (each.is_leaf()) {
        require(each.votes.size() == 1, "a leaf has one vote");
        columns.add("leaf_targetids", each.votes.front().target);
        columns.reals["leaf_weights"].push_back(each.votes.front().weight);
        continue;
      }
      columns.add("nodes_featureids", each.feature);
      columns.add("nodes_truenodeids", indices[each.yes]);
      columns.add("nodes_trueleafs", forest.nodes[each.yes].is_leaf());
      columns.add("nodes_falsenodeids", indices[each.no]);
      columns.add("nodes_falseleafs", forest.nodes[each.no].is_leaf());
      columns.add(passes_nan_name, each.passes_nan);
      columns.reals["nodes_modes"].push_back(static_cast<int>(each.test));
      columns.reals["nodes_splits"].push_back(each.threshold);
      if (each.test != Test::member) continue;
      std::ranges::copy(each.members, std::back_inserter(columns.reals["membership_values"]));
      columns.reals["membership_values"].push_back(NAN);
    }
  }
  Attributes attributes(columns.integers.begin(), columns.integers.end());
  for (const auto& [name, reals] : columns.reals)
    attributes[name] = make_tensor(name == "nodes_modes" ? Type::uint8 : forest.type, real_list(reals));
  return attributes;
}

}  // namespace

std::string name_of(Test test) { return test_names.at(static_cast<std::size_t>(test)); }

bool TreeNode::passes(double value) const {
  if (std::isnan(value)) return passes_nan;
  if (test == Test::member) return contains(members, value);
  const std::array by_test{value <= threshold, value<threshold, value >= threshold, value> threshold,
                           value == threshold, value != threshold};
  return by_test[static_cast<std::size_t>(test)];
}

std::vector<std::size_t> Forest::tree_from(std::size_t root) const {
  std::vector<std::size_t> order;
  std::set<std::size_t> seen;
  for (std::vector<std::size_t> waiting{root}; !waiting.empty();) {
    const std::size_t next = waiting.back();
    waiting.pop_back();
    if (!seen.insert(next).second) continue;
    order.push_back(next);
    if (!nodes[next].is_leaf()) waiting.insert(waiting.end(), {nodes[next].no, nodes[next].yes});
  }
  return order;
}

bool Forest::is_chained(const TreeNode& split) const {
  const TreeNode& next = nodes[split.no];
  return split.test == Test::equal && next.test == Test::equal && next.feature == split.feature &&
         next.yes == split.yes;
}

bool Forest::votes_for_one_target() const {
  std::set<std::int64_t> targets;
  for (const TreeNode& node : nodes) {
    for (const Vote& vote : node.votes) targets.insert(vote.target);
  }
  return targets.size() == 1;
}

Forest read_forest(const Node& node) {
  return links_by_position(node.op) ? read_by_position(node) : read_by_ids(node);
}

Attributes forest_attributes(const Forest& forest, const std::string& op) {
  Attributes attributes =
      links_by_position(op) ? write_by_position(forest) : write_by_ids(forest, vote_prefix(op));
  if (std::ranges::none_of(forest.nodes, &TreeNode::passes_nan)) attributes.erase(passes_nan_name);
  return attributes;
}

void replace_forest(Node& node, const Forest& forest) {
  std::erase_if(node.attributes, [](const auto& attribute) {
    return std::ranges::any_of(std::array{"nodes_", "class_", "target_", "leaf_", "tree_", "membership_"},
                               [&](const char* prefix) { return attribute.first.starts_with(prefix); });
  });
  node.attributes.merge(forest_attributes(forest, node.op));
}

}  // namespace jostle::classical
