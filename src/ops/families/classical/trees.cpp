// Ensembles of decision trees.
#include "ops/families/classical/common.hpp"
#include "ops/families/classical/forest.hpp"

namespace jostle::classical {
namespace {

/// In the order of TreeEnsemble's codes.
const Names aggregates{"AVERAGE", "SUM", "MIN", "MAX"};

/// Null if the way depends on a NaN that stands for any float.
const TreeNode* leaf_for(const Forest& forest, std::size_t root, std::span<const double> row,
                         bool is_computed) {
  const TreeNode* node = &forest.nodes[root];
  for (std::size_t steps = 0; !node->is_leaf(); ++steps) {
    require(steps < forest.nodes.size(), "a tree has a cycle");
    if (is_computed && std::isnan(row[node->feature])) return nullptr;
    node = &forest.nodes[node->passes(row[node->feature]) ? node->yes : node->no];
  }
  return node;
}

/// What the votes in one row for one target come to.
struct Tally {
  double sum = 0;
  double magnitude = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  std::size_t votes = 0;

  void add(double weight) {
    sum += weight;
    magnitude += std::abs(weight);
    least = std::min(least, weight);
    most = std::max(most, weight);
    ++votes;
  }
};

void require_trees(const Call& call, const Forest& forest, std::int64_t features, std::int64_t targets) {
  const bool links_by_position = call.schema.attributes.contains("tree_roots");
  std::vector<int> ways_in(forest.nodes.size());
  for (const std::size_t root : forest.roots) ++ways_in[root];
  for (const TreeNode& node : forest.nodes) {
    for (const Vote& vote : node.votes)
      require(vote.target >= 0 && vote.target < targets, "a vote is out of range");
    if (node.is_leaf()) continue;
    require(node.feature >= 0 && node.feature < features, "a feature is out of range");
    if (!node.votes.empty()) throw Unspecified("a node that is no leaf has votes");
    ++ways_in[node.no];
    ways_in[node.yes] += !links_by_position && forest.is_chained(node) ? 0 : 1;
  }
  for (std::size_t i = 0; i < ways_in.size(); ++i) {
    if (ways_in[i] != 1 && !(links_by_position && forest.nodes[i].is_leaf()))
      throw Unspecified("its nodes are no trees");
  }
  for (const auto& [name, attribute] : call.node.attributes) {
    const auto* numbers = std::get_if<Tensor>(&attribute);
    if (numbers != nullptr && name != "nodes_modes" && numbers->type != call.type())
      throw Unspecified("{} is not of the input's type", name);
  }
}

std::vector<double> thresholds_of(const Forest& forest) {
  std::vector<double> thresholds;
  for (const TreeNode& node : forest.nodes) {
    if (node.test < Test::member) thresholds.push_back(node.threshold);
    std::ranges::copy(node.members, std::back_inserter(thresholds));
  }
  return thresholds;
}

std::vector<Tally> tally_votes(const Call& call, const Forest& forest, std::int64_t targets) {
  const auto [rows, features] = rows_and_features(call);
  require(targets > 0 && !forest.roots.empty(), "it needs a tree and a target");
  call.reserve({rows, targets});
  require_trees(call, forest, features, targets);
  // A float is compared as it is, but an integer may be rounded to the thresholds' type.
  const at::Tensor reals =
      is_float(call.type()) ? compared_with(call, thresholds_of(forest)).as_real() : real_features(call);
  const Tensor x{Type::float64, reals.cpu().contiguous()};
  std::vector<Tally> tallies(rows * targets);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::span own = std::span(tallies).subspan(row * targets, targets);
    for (const std::size_t root : forest.roots) {
      const TreeNode* leaf =
          leaf_for(forest, root, x.reals().subspan(row * features, features), call.operand(0).computed);
      if (leaf == nullptr) {
        for (Tally& tally : own) tally.add(NAN);
        break;
      }
      for (const Vote& vote : leaf->votes) own[vote.target].add(vote.weight);
    }
  }
  return tallies;
}

/// The scores [N, `targets`] before any transform, with the base values.
at::Tensor forest_scores(const Call& call, const Forest& forest, const std::vector<Tally>& tallies,
                         std::int64_t targets, const std::string& aggregate, Type precision) {
  require(contains(aggregates, aggregate), "there is no such aggregate_function");
  const auto matrix_of = [&](const auto& number_of) {
    return real_list(map_to_vector(tallies, number_of)).reshape({-1, targets});
  };
  const std::size_t trees = forest.roots.size();
  const bool averages = aggregate == "AVERAGE";
  const bool adds = averages || aggregate == "SUM";
  const bool takes_least = aggregate == "MIN";
  const auto divisor = static_cast<double>(averages ? trees : 1);
  at::Tensor scores = matrix_of([&](const Tally& tally) -> double {
    // ONNX does not say what an average divides by, nor what the least of no votes is.
    if (std::isnan(tally.sum) || (averages && tally.votes != trees) || (!adds && tally.votes == 0))
      return NAN;
    return adds ? tally.sum / divisor : (takes_least ? tally.least : tally.most);
  });
  const at::Tensor base = reals_in(call.node, "base_values");
  if (base.numel() > 0 && base.numel() != targets)
    throw Unspecified("base_values has not one for each score");
  if (base.numel() > 0) scores = scores + base;
  if (!call.noise.active()) return scores;
  const double r = Summation(call, static_cast<std::int64_t>(trees), precision).relative_error();
  // A single vote is exact, and converters rely on that to number the leaves.
  const at::Tensor magnitudes = matrix_of([&](const Tally& tally) {
    return (adds && tally.votes > 1) || forest.type != precision ? tally.magnitude / divisor : 0;
  });
  return call.noise.unless_exact(call.noise.absolute(scores, r * magnitudes), precision);
}

at::Tensor regress_with_trees(const Call& call, const std::string& aggregate, const std::string& transform,
                              Type precision) {
  const Forest forest = read_forest(call.node);
  const std::int64_t targets = call.integer("n_targets");
  const std::vector<Tally> tallies = tally_votes(call, forest, targets);
  return transformed(call, forest_scores(call, forest, tallies, targets, aggregate, precision), transform);
}

Results tree_regressor(const Call& call) {
  return regress_with_trees(call, call.text("aggregate_function"), call.text("post_transform"),
                            Type::float32);
}

Results tree_ensemble(const Call& call) {
  const auto named = [&](const char* attribute, const Names& names) {
    const std::int64_t code = call.integer(attribute);
    if (code < 0 || code >= std::ssize(names)) throw Invalid("there is no such {}", attribute);
    return names[code];
  };
  return regress_with_trees(call, named("aggregate_function", aggregates),
                            named("post_transform", transforms), call.type());
}

/// Converters give two classes one score, that of the second, but list its votes under the first. It is a
/// probability if nothing transforms it and no vote is negative, and otherwise a margin.
Results classify_by_one_score(const Call& call, const Forest& forest) {
  bool is_probability = call.text("post_transform") == "NONE";
  for (const TreeNode& node : forest.nodes) {
    for (const Vote& vote : node.votes) {
      if (vote.target != 0) throw Unspecified("only the second of two classes has votes");
      is_probability &= vote.weight >= 0;
    }
  }
  if (!contains(std::array{"NONE", "LOGISTIC"}, call.text("post_transform")))
    throw Unspecified("no converter writes this post_transform for one score");
  const at::Tensor score = forest_scores(call, forest, tally_votes(call, forest, 1), 1, "SUM", Type::float32);
  const at::Tensor scores =
      at::cat({is_probability ? call.noise.unless_exact(1 - score, Type::float32) : -score, score}, 1);
  return {top_labels(call, scores), {.data = transformed(call, scores, call.text("post_transform"))}};
}

Results tree_classifier(const Call& call) {
  const Forest forest = read_forest(call.node);
  const std::int64_t classes = labels_in(call.node).size();
  if (classes < 2) throw Unspecified("it has only one class");
  if (classes == 2 && forest.votes_for_one_target()) return classify_by_one_score(call, forest);
  const std::vector<Tally> tallies = tally_votes(call, forest, classes);
  const at::Tensor scores = forest_scores(call, forest, tallies, classes, "SUM", Type::float32);
  // A class without votes scores 0, but may or may not take part.
  const at::Tensor is_absent = integer_list(map_to_vector(tallies, [](const Tally& tally) {
                                 return static_cast<std::int64_t>(tally.votes);
                               })).reshape({-1, classes}) == 0;
  return {top_labels(call, nan_where(is_absent & (scores == scores.amax(1, true)), scores)),
          {.data = transformed(call, scores, call.text("post_transform"))}};
}

/// Grows random trees, whose leaves get their votes from a function of the tree's number.
class ForestDraft {
 public:
  using Votes = std::function<std::vector<Vote>(std::int64_t tree)>;

  explicit ForestDraft(Draft& draft)
      : draft_(draft), random_(draft.random), features_(draw_rows(draft).second) {}

  /// Kernels share out a large ensemble by trees.
  std::int64_t draw_tree_count() {
    return random_.chance(0.12) ? random_.between(32, 160) : random_.between(1, 6);
  }

  void set_trees(std::int64_t count, Type type, const Votes& votes) {
    forest_.type = type;
    const int depth = count > 16 ? 2 : random_.one_of({1, 2, 3, 5});
    for (std::int64_t tree = 0; tree < count; ++tree)
      forest_.roots.push_back(grow(depth, [&] { return votes(tree); }));
    for (auto& [name, value] : forest_attributes(forest_, draft_.schema.op))
      draft_.set(name, std::move(value));
  }

  /// The older operators may hold their numbers as float64 for such an input.
  Type draw_number_type() {
    return draft_.subject_value().type == Type::float64 && random_.chance(0.6) ? Type::float64
                                                                               : Type::float32;
  }

  void maybe_set_base(std::int64_t count) {
    const std::vector<double> base = draw_reals(random_, count);
    forest_.type == Type::float64
        ? draft_.maybe("base_values_as_tensor", Tensor{Type::float64, real_list(base)})
        : draft_.maybe("base_values", base);
  }

 private:
  Test draw_test() {
    return static_cast<Test>(
        random_.between(0, static_cast<int>(draft_.has("membership_values") ? Test::member : Test::unequal)));
  }

  std::size_t add(TreeNode node) {
    forest_.nodes.push_back(std::move(node));
    return forest_.nodes.size() - 1;
  }

  std::size_t grow(int depth, const std::function<std::vector<Vote>()>& votes) {
    if (depth == 0 || random_.chance(0.12)) return add({.votes = votes()});
    TreeNode split{.test = mixes_tests_ ? draw_test() : usual_test_,
                   .feature = random_.between(0, features_ - 1),
                   .threshold = draw_threshold(draft_),
                   .passes_nan = tracks_nan_ && random_.chance(0.5),
                   .yes = grow(depth - 1, votes),
                   .no = grow(depth - 1, votes)};
    while (split.test == Test::member && (split.members.empty() || random_.chance(0.6)))
      split.members.push_back(static_cast<double>(random_.between(-2, random_.one_of({4, 4, 70}))));
    while (split.test == Test::equal && !draft_.has("tree_roots") && random_.chance(0.4)) {
      split.no = add(split);
      split.threshold = draw_threshold(draft_);
    }
    return add(std::move(split));
  }

  Draft& draft_;
  Random& random_;
  std::int64_t features_;
  Test usual_test_ = random_.chance(0.6) ? Test::at_most : draw_test();
  bool mixes_tests_ = random_.chance(0.25);
  bool tracks_nan_ = random_.chance(0.4);
  Forest forest_;
};

/// As in a random forest, each leaf votes for every target. As in boosting, the trees take turns.
ForestDraft::Votes draw_votes(Random& random, std::int64_t targets, bool takes_turns,
                              std::int64_t sharers = 0) {
  return [=, &random](std::int64_t tree) {
    std::vector<Vote> votes;
    for (std::int64_t target = 0; target < targets; ++target) {
      if (!takes_turns || target == tree % targets)
        votes.push_back(
            {target, sharers > 0 ? random.unit() / static_cast<double>(sharers) : random.normal()});
    }
    return votes;
  };
}

void draw_tree_classifier(Draft& draft) {
  ForestDraft forest(draft);
  Random& random = draft.random;
  const std::int64_t classes = draw_class_count(draft);
  const std::int64_t scores = classes == 2 && random.chance(0.8) ? 1 : classes;
  const bool boosts = random.chance(0.5);
  const std::int64_t trees = std::max(forest.draw_tree_count(), boosts ? scores : 1);
  forest.set_trees(trees, forest.draw_number_type(), draw_votes(random, scores, boosts, boosts ? 0 : trees));
  if (boosts) {
    forest.maybe_set_base(scores);
    draft.choice("post_transform", {"LOGISTIC", scores == 1 ? "LOGISTIC" : "SOFTMAX"});
  }
  draft.set("classlabels_int64s", draw_labels(random, classes));
  draft.outputs(2);
}

void draw_tree_regressor(Draft& draft) {
  ForestDraft forest(draft);
  Random& random = draft.random;
  const bool has_codes = draft.has("tree_roots");
  const auto choose = [&](const char* attribute, const Names& names, std::int64_t code) {
    draft.set(attribute, has_codes ? Attribute(code) : Attribute(names[code]));
  };
  const std::int64_t targets = random.chance(0.5) ? 1 : draw_class_count(draft);
  const bool takes_turns = has_codes || random.chance(0.3);
  forest.set_trees(std::max(forest.draw_tree_count(), takes_turns ? targets : 1),
                   has_codes ? draft.subject_value().type : forest.draw_number_type(),
                   draw_votes(random, targets, takes_turns));
  forest.maybe_set_base(targets);
  draft.set("n_targets", targets);
  if (random.chance(0.5))
    choose("aggregate_function", aggregates, random.between(takes_turns && targets > 1 ? 1 : 0, 3));
  if (random.chance(0.2)) choose("post_transform", transforms, random.between(targets > 1 ? 1 : 2, 2));
}

}  // namespace

Operators tree_operators() {
  return {
      {"TreeEnsemble", Rounding::own, tree_ensemble, draw_tree_regressor, "TreeEnsemble", 0.6},
      {"TreeEnsembleClassifier", Rounding::own, tree_classifier, draw_tree_classifier, "TreeEnsemble", 1},
      {"TreeEnsembleRegressor", Rounding::own, tree_regressor, draw_tree_regressor, "TreeEnsemble", 0.6},
  };
}

}  // namespace jostle::classical
