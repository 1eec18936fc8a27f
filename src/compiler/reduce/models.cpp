// Smaller classical models. Their attributes are lists that must stay in step, so no entry goes alone.

#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"
#include "graph/strings.hpp"
#include "ops/families/classical/common.hpp"
#include "ops/families/classical/forest.hpp"

namespace jostle {
namespace {

using classical::Forest;
using classical::TreeNode;
using ModelChange = std::function<void(Graph&, Node&)>;
using ModelChanges = std::vector<ModelChange>;

/// The ranges [begin, end) that split `count` things in halves, in quarters and so on.
std::vector<std::pair<std::int64_t, std::int64_t>> halvings(std::int64_t count) {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  for (std::int64_t pieces = 2; pieces < 2 * count && pieces <= 16; pieces *= 2) {
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
      if (piece * count / pieces < (piece + 1) * count / pieces)
        ranges.emplace_back(piece * count / pieces, (piece + 1) * count / pieces);
    }
  }
  return ranges;
}

/// Sets a list that the node has, in the form that it has.
void edit_list(Node& node, const std::string& name,
               const std::function<at::Tensor(const at::Tensor&)>& change) {
  const std::optional<Tensor> list = classical::list_in(node, name);
  if (!list) return;
  const Tensor changed = make_tensor(list->type, change(list->data).flatten());
  Attribute& attribute = node.attributes.at(name);
  if (auto* integers = std::get_if<Shape>(&attribute)) {
    integers->assign(changed.integers().begin(), changed.integers().end());
  } else if (auto* reals = std::get_if<std::vector<double>>(&attribute)) {
    reals->assign(changed.reals().begin(), changed.reals().end());
  } else if (auto* strings = std::get_if<Names>(&attribute)) {
    *strings = strings_in(changed);
  } else {
    attribute = changed;
  }
}

at::Tensor without_range(const at::Tensor& x, std::int64_t axis, std::int64_t begin, std::int64_t end) {
  return at::cat({x.slice(axis, 0, begin), x.slice(axis, end)}, axis);
}

/// Takes a range out of each of the lists that is a matrix with `count` rows, or with `count` columns.
void cut_lists(Node& node, const Names& names, std::int64_t axis, std::int64_t count, std::int64_t begin,
               std::int64_t end) {
  for (const std::string& name : names) {
    edit_list(node, name, [&](const at::Tensor& list) {
      if (list.numel() == 0 || list.numel() % count != 0) return list;
      return without_range(axis == 0 ? list.reshape({count, -1}) : list.reshape({-1, count}), axis, begin,
                           end);
    });
  }
}

ModelChange in_forest(const std::function<void(Forest&)>& change) {
  return [change](Graph&, Node& node) {
    Forest forest = classical::read_forest(node);
    change(forest);
    classical::replace_forest(node, forest);
  };
}

void add_tree_changes(const Forest& forest, ModelChanges& changes) {
  for (const auto& [begin, end] : halvings(std::ssize(forest.roots))) {
    changes.push_back(in_forest([begin, end](Forest& edited) {
      edited.roots.erase(edited.roots.begin() + begin, edited.roots.begin() + end);
    }));
  }
  // A fault that needs many trees seldom needs their splits.
  std::vector<std::vector<std::size_t>> groups{forest.roots};
  for (std::size_t i = 0; i < forest.nodes.size() && groups.size() <= 32; ++i) {
    if (!forest.nodes[i].is_leaf()) groups.push_back({i});
  }
  const auto for_each_split = [&](const std::function<void(const Forest&, TreeNode&)>& change) {
    for (const std::vector<std::size_t>& group : groups) {
      changes.push_back(in_forest([group, change](Forest& edited) {
        for (const std::size_t position : group) {
          if (!edited.nodes[position].is_leaf()) change(edited, edited.nodes[position]);
        }
      }));
    }
  };
  for_each_split([](const Forest& whole, TreeNode& split) { split = whole.nodes[split.yes]; });
  for_each_split([](const Forest& whole, TreeNode& split) { split = whole.nodes[split.no]; });
  for_each_split([](const Forest&, TreeNode& split) { split.test = classical::Test::at_most; });
  for_each_split(
      [](const Forest&, TreeNode& split) { split.members.resize((split.members.size() + 1) / 2); });
  if (forest.type == Type::float32) return;
  changes.emplace_back([type = forest.type](Graph& graph, Node& node) {
    in_forest([](Forest& edited) { edited.type = Type::float32; })(graph, node);
    if (const auto base = node.attributes.extract("base_values_as_tensor")) {
      const Tensor narrow = make_tensor(Type::float32, std::get<Tensor>(base.mapped()).data);
      node.attributes["base_values"] = std::vector(narrow.reals().begin(), narrow.reals().end());
    }
    retype(graph, type, Type::float32, /*casts_too=*/true);
  });
}

void add_feature_changes(const Node& node, std::int64_t features, ModelChanges& changes) {
  Names lists{"support_vectors", "offset", "scale", "imputed_value_floats", "imputed_value_int64s"};
  if (mentions(node.op, "Linear")) lists = {"coefficients"};
  if (node.op.ends_with("ZipMap")) lists = {"classlabels_int64s", "classlabels_strings"};
  for (const auto& [begin, end] : halvings(features)) {
    changes.emplace_back([=](Graph& graph, Node& edited) {
      edit_leaves(graph, [&](const std::string& name, Tensor& value) {
        if (name == edited.inputs.front()) value.data = without_range(value.data, -1, begin, end);
      });
      cut_lists(edited, lists, 1, features, begin, end);
      edit_list(edited, "nodes_featureids", [&](const at::Tensor& ids) {
        return at::where(ids < begin, ids, at::where(ids < end, 0, ids - (end - begin)));
      });
    });
  }
}

/// Kernels treat one target and two classes apart, so reaching those would exchange the fault for another.
void add_score_changes(const Node& node, ModelChanges& changes) {
  const bool classifies = node.op.ends_with("Classifier");
  const std::string counter = node.attributes.contains("targets") ? "targets" : "n_targets";
  if (mentions(node.op, "SVM") || (!classifies && !node.attributes.contains(counter))) return;
  const std::int64_t count =
      classifies ? classical::labels_in(node).size() : std::get<std::int64_t>(node.attributes.at(counter));
  for (const auto& [begin, end] : halvings(count)) {
    if (count - (end - begin) < (classifies ? 3 : 2)) continue;
    changes.emplace_back([=](Graph& graph, Node& edited) {
      cut_lists(edited,
                {"coefficients", "intercepts", "base_values", "base_values_as_tensor", "classlabels_ints",
                 "classlabels_int64s", "classlabels_strings"},
                0, count, begin, end);
      if (!classifies) edited.attributes[counter] = count - (end - begin);
      if (!classical::has_forest(edited)) return;
      in_forest([&](Forest& forest) {
        for (TreeNode& each : forest.nodes) {
          const auto is_cut = [&](const classical::Vote& vote) {
            return vote.target >= begin && vote.target < end;
          };
          if (each.votes.size() > 1) std::erase_if(each.votes, is_cut);
          for (classical::Vote& vote : each.votes)
            vote.target = is_cut(vote) ? 0 : vote.target - (vote.target < begin ? 0 : end - begin);
        }
      })(graph, edited);
    });
  }
}

/// Fewer support vectors, and fewer entries in a table.
void add_entry_changes(const Node& node, ModelChanges& changes) {
  const Names table{"keys_int64s",   "keys_floats",    "keys_strings",  "keys_tensor", "values_int64s",
                    "values_floats", "values_strings", "values_tensor", "cats_int64s", "cats_strings"};
  std::int64_t count = 0;
  for (const std::string& name : table) {
    if (const std::optional<Tensor> list = classical::list_in(node, name)) count = list->size();
  }
  if (node.attributes.contains("n_supports"))
    count = std::get<std::int64_t>(node.attributes.at("n_supports"));
  if (const std::optional<Tensor> counts = classical::list_in(node, "vectors_per_class"))
    count = counts->data.sum().item<std::int64_t>();
  for (const auto& [begin, end] : halvings(count)) {
    changes.emplace_back([=](Graph&, Node& edited) {
      cut_lists(edited, table, 0, count, begin, end);
      cut_lists(edited, {"support_vectors"}, 0, count, begin, end);
      cut_lists(edited, {"coefficients"}, 1, count, begin, end);
      if (edited.attributes.contains("n_supports")) edited.attributes["n_supports"] = count - (end - begin);
      edit_list(edited, "vectors_per_class", [&](const at::Tensor& counts) {
        const at::Tensor ends = counts.cumsum(0);
        const at::Tensor left = counts - (ends.clamp(begin, end) - (ends - counts).clamp(begin, end));
        require(!any_set(left == 0), "a class has no support vector");
        return left;
      });
    });
  }
}

void add_number_changes(const Node& node, ModelChanges& changes) {
  changes.emplace_back([](Graph&, Node& edited) {
    edited.attributes.erase("prob_a");
    edited.attributes.erase("prob_b");
  });
  for (const auto& [name, attribute] : node.attributes) {
    const auto* tensor = std::get_if<Tensor>(&attribute);
    const auto become = [&](const std::function<at::Tensor(const at::Tensor&)>& change) {
      changes.emplace_back([name, change](Graph&, Node& edited) { edit_list(edited, name, change); });
    };
    if (name.starts_with("classlabels_int"))
      become([](const at::Tensor& list) { return at::arange(list.numel()); });
    if (!std::holds_alternative<std::vector<double>>(attribute) &&
        (tensor == nullptr || !is_float(tensor->type)))
      continue;
    for (const double steps : {1, 2, 8})
      become([steps](const at::Tensor& list) { return (list * steps).round() / steps + 0.0; });
  }
}

bool simplify_model_once(Reducer& reducer, std::size_t index) {
  const Graph& graph = reducer.graph();
  const Node& node = graph.nodes[index];
  if (domain_of(node.op) != ml_domain) return false;
  ModelChanges changes;
  if (classical::has_forest(node)) add_tree_changes(classical::read_forest(node), changes);
  add_entry_changes(node, changes);
  add_score_changes(node, changes);
  if (const auto leaf = graph.leaves.find(node.inputs.front());
      leaf != graph.leaves.end() && leaf->second.rank() > 0)
    add_feature_changes(node, leaf->second.data.size(-1), changes);
  add_number_changes(node, changes);
  return std::ranges::any_of(changes, [&](const ModelChange& change) {
    try {
      return reducer.attempt_edit([&](Graph& edited) { change(edited, edited.nodes[index]); });
    } catch (const NoAnswer&) {
      return false;
    }
  });
}

}  // namespace

bool reduce_models(Reducer& reducer) {
  bool changed = false;
  for (std::size_t index = 0; index < reducer.graph().nodes.size(); ++index) {
    while (index < reducer.graph().nodes.size() && simplify_model_once(reducer, index)) changed = true;
  }
  return changed;
}

}  // namespace jostle
