// Support vector machines, in the layout of LIBSVM, which scikit-learn trains with.
#include <numeric>

#include "ops/families/classical/common.hpp"

namespace jostle::classical {
namespace {

/// The kernel of each row with each of `count` support vectors.
at::Tensor svm_kernels(const Call& call, std::int64_t count) {
  const auto [rows, features] = rows_and_features(call);
  if (count <= 0) throw Unsupported("the reference lacks {} without support vectors", call.node.op);
  call.reserve({rows, count});
  const Summation sum(call, features, Type::float32);
  const at::Tensor x = sum.factor(real_features(call));
  const at::Tensor vectors = sum.factor(matrix_in(call.node, "support_vectors", count, features));
  const std::string& kind = call.text("kernel_type");
  if (kind == "LINEAR") return sum.result(x.mm(vectors.t()));
  const Tensor parameters{Type::float32, matrix_in(call.node, "kernel_params", 1, 3)};
  const double gamma = parameters.reals()[0];
  if (kind == "RBF") {
    const at::Tensor distances = at::cdist(x, vectors, 2, /*compute_mode=without products*/ 2);
    return call.noise.absolute(sum.result(sum.result(-gamma * distances.square()).exp()),
                               format_of(Type::float32).tiny);
  }
  const at::Tensor affine = sum.result(sum.result(gamma * x.mm(vectors.t())) + parameters.reals()[1]);
  if (kind == "SIGMOID") return call.noise.approximated(sum.result(affine.tanh()));
  require(kind == "POLY", "there is no such kernel_type");
  const double degree = parameters.reals()[2];
  if (degree < 0 || degree != std::floor(degree)) throw Unspecified("the degree is no natural number");
  return sum.result(affine.pow(degree));
}

/// `weights` has a row for each decision and a column for each support vector.
at::Tensor svm_decisions(const Call& call, const at::Tensor& weights) {
  const Summation sum(call, weights.size(1), Type::float32);
  const at::Tensor kernels = sum.factor(svm_kernels(call, weights.size(1)));
  call.reserve({kernels.size(0), weights.size(0)});
  return sum.result(kernels.mm(sum.factor(weights).t()) +
                    sum.term(matrix_in(call.node, "rho", 1, weights.size(0))));
}

Results svm_regressor(const Call& call) {
  const std::int64_t count = call.integer("n_supports");
  at::Tensor y =
      svm_decisions(call, count > 0 ? matrix_in(call.node, "coefficients", 1, count) : at::empty({1, 0}));
  if (call.flag("one_class")) y = nan_where(y.isnan() | (y == 0), y.sign());
  return transformed(call, y, call.text("post_transform"));
}

/// Each class against each later one.
std::vector<std::pair<std::int64_t, std::int64_t>> class_pairs(std::int64_t classes) {
  std::vector<std::pair<std::int64_t, std::int64_t>> pairs;
  for (std::int64_t first = 0; first < classes; ++first) {
    for (std::int64_t second = first + 1; second < classes; ++second) pairs.emplace_back(first, second);
  }
  return pairs;
}

/// The vectors come class by class. Each has a coefficient against each of the other classes, in their order.
at::Tensor pairwise_weights(const Call& call, std::int64_t classes) {
  const Shape counts = call.list("vectors_per_class").value_or(Shape());
  if (counts.empty()) throw Unsupported("the reference lacks {} without support vectors", call.node.op);
  require(std::ssize(counts) == classes && std::ranges::min(counts) >= 0 &&
              std::ranges::max(counts) <= max_elements,
          "vectors_per_class must have a count for each class");
  Shape starts{0};
  std::partial_sum(counts.begin(), counts.end(), std::back_inserter(starts));
  const at::Tensor coefficients = matrix_in(call.node, "coefficients", classes - 1, starts.back());
  const Shape shape{classes * (classes - 1) / 2, starts.back()};
  checked_size(shape);
  const at::Tensor weights = at::zeros(shape, at::kDouble);
  auto* row = weights.data_ptr<double>();
  for (const auto& [first, second] : class_pairs(classes)) {
    for (const auto& [own, rival] : {std::pair{first, second - 1}, {second, first}})
      std::copy_n(coefficients.const_data_ptr<double>() + rival * starts.back() + starts[own], counts[own],
                  row + starts[own]);
    row += starts.back();
  }
  return weights;
}

/// The classes' probabilities from those that the first of each pair `wins`, by the second method of Wu, Lin
/// and Weng (2004). It minimises p'Qp one coordinate at a time. LIBSVM stops early, so its `tolerance` is
/// part of the answer.
std::vector<double> couple_pairs(std::span<const double> wins, std::int64_t classes, double tolerance) {
  std::vector q(classes, std::vector<double>(classes));
  for (auto win = wins.begin(); const auto& [first, second] : class_pairs(classes)) {
    const double r = std::clamp(*win++, 1e-7, 1 - 1e-7);
    q[first][first] += (1 - r) * (1 - r);
    q[second][second] += r * r;
    q[first][second] = q[second][first] = -r * (1 - r);
  }
  std::vector<double> p(classes, 1 / static_cast<double>(classes));
  const auto times_p = [&](const std::vector<double>& row) {
    return std::inner_product(row.begin(), row.end(), p.begin(), 0.0);
  };
  for (std::int64_t round = 0; round < std::max<std::int64_t>(classes, 100); ++round) {
    std::vector<double> slopes = map_to_vector(q, times_p);
    const double level = times_p(slopes);
    if (std::ranges::all_of(slopes, [&](double slope) { return std::abs(slope - level) < tolerance; })) break;
    for (std::int64_t each = 0; each < classes; ++each) {
      const double step = (times_p(slopes) - slopes[each]) / q[each][each];
      p[each] += step;
      for (std::int64_t other = 0; other < classes; ++other) {
        p[other] /= 1 + step;
        slopes[other] = (slopes[other] + step * q[each][other]) / (1 + step);
      }
    }
  }
  return p;
}

at::Tensor svm_probabilities(const Call& call, const at::Tensor& decisions, std::int64_t classes) {
  const std::int64_t pairs = decisions.size(1);
  const Summation sum(call, classes, Type::float32);
  const at::Tensor logits = sum.result(decisions * matrix_in(call.node, "prob_a", 1, pairs)) +
                            matrix_in(call.node, "prob_b", 1, pairs);
  const Tensor wins{Type::float64, transformed(call, -logits, "LOGISTIC").cpu().contiguous()};
  const at::Tensor tolerance = at::scalar_tensor(0.005 / static_cast<double>(classes), at::kDouble);
  const auto stop = call.noise.absolute(tolerance, sum.relative_error()).item<double>();
  std::vector<double> all;
  for (std::int64_t row = 0; row < decisions.size(0); ++row)
    std::ranges::copy(couple_pairs(wins.reals().subspan(row * pairs, pairs), classes, stop),
                      std::back_inserter(all));
  return call.noise.absolute(real_list(all).reshape({-1, classes}), sum.relative_error());
}

/// The label is the first class that wins the most pairs, whatever the probabilities. Without those, the
/// scores are the pairs' decisions, and a single one follows its negative.
Results svm_classifier(const Call& call) {
  const std::int64_t classes = labels_in(call.node).size();
  if (classes < 2) throw Unspecified("it has only one class");
  const at::Tensor decisions = svm_decisions(call, pairwise_weights(call, classes));
  const auto pairs = class_pairs(classes);
  using Pair = std::pair<std::int64_t, std::int64_t>;
  const at::Tensor winners = at::where(decisions > 0, integer_list(map_to_vector(pairs, &Pair::first)),
                                       integer_list(map_to_vector(pairs, &Pair::second)));
  const at::Tensor votes =
      at::zeros({decisions.size(0), classes}, at::kLong).scatter_add(1, winners, at::ones_like(winners));
  at::Tensor scores = classes == 2 ? at::cat({-decisions, decisions}, 1) : decisions;
  if (reals_in(call.node, "prob_a").numel() + reals_in(call.node, "prob_b").numel() > 0)
    scores = svm_probabilities(call, decisions, classes);
  if (call.text("post_transform") != "NONE") throw Unspecified("no converter writes a post_transform for it");
  return {labels_at(call, votes.argmax(1), (decisions.isnan() | (decisions == 0)).any(1)), {.data = scores}};
}

void draw_support_vectors(Draft& draft, std::int64_t count, std::int64_t features) {
  Random& random = draft.random;
  draft.set("support_vectors", draw_reals(random, count * features));
  draft.choice("kernel_type", {"RBF", "RBF", "POLY", "SIGMOID"});
  const double gamma = static_cast<float>(random.uniform(0.1, 1) / static_cast<double>(features));
  draft.set("kernel_params",
            std::vector{gamma, random.one_of({0.0, 0.0, 1.0, -0.5}), random.one_of({1.0, 2.0, 3.0, 4.0})});
}

void draw_svm_classifier(Draft& draft) {
  Random& random = draft.random;
  const std::int64_t features = draw_rows(draft).second;
  const std::int64_t classes = std::min<std::int64_t>(draw_class_count(draft), 6);
  Shape counts(classes);
  for (std::int64_t& count : counts) count = random.between(1, features > 64 ? 2 : 6);
  const std::int64_t total = std::reduce(counts.begin(), counts.end());
  const std::int64_t pairs = classes * (classes - 1) / 2;
  draw_support_vectors(draft, total, features);
  draft.set("vectors_per_class", counts);
  draft.set("coefficients", draw_reals(random, (classes - 1) * total));
  draft.set("rho", draw_reals(random, pairs, 0.3));
  if (draft.maybe("prob_a", draw_reals(random, pairs))) draft.set("prob_b", draw_reals(random, pairs, 0.3));
  draft.set("classlabels_ints", draw_labels(random, classes));
  draft.outputs(2);
}

void draw_svm_regressor(Draft& draft) {
  const std::int64_t features = draw_rows(draft).second;
  const std::int64_t count = std::clamp<std::int64_t>(draft.size(), 1, features > 64 ? 4 : 64);
  draw_support_vectors(draft, count, features);
  draft.set("n_supports", count);
  draft.set("coefficients", draw_reals(draft.random, count));
  draft.set("rho", draw_reals(draft.random, 1, 0.3));
  if (!draft.flag("one_class") && draft.random.chance(0.15)) draft.set("post_transform", "LOGISTIC");
}

}  // namespace

Operators svm_operators() {
  return {
      {"SVMClassifier", Rounding::own, svm_classifier, draw_svm_classifier, "SVM", 0.5},
      {"SVMRegressor", Rounding::own, svm_regressor, draw_svm_regressor, "SVM", 0.4},
  };
}

}  // namespace jostle::classical
