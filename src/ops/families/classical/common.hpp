// What the operators of ai.onnx.ml share. ONNX's text is thin on them, so where it is silent they mean what
// scikit-learn predicts for a model that its converter writes.
#pragma once

#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle::classical {

Operators tree_operators();
Operators linear_operators();
Operators svm_operators();
Operators scaling_operators();
Operators encoding_operators();

/// The attribute `name`, which is a list or a tensor, as a tensor of rank 1. Nothing if the node lacks it.
std::optional<Tensor> list_in(const Node& node, const std::string& name);
/// The only one of these lists that the node has. Throws Invalid otherwise.
Tensor one_list_in(const Node& node, const Names& names);
/// The floats in `name` or in `name`_as_tensor. Empty if the node has neither.
at::Tensor reals_in(const Node& node, const std::string& name);
/// Those as a matrix. Throws Invalid if they do not fill it.
at::Tensor matrix_in(const Node& node, const std::string& name, std::int64_t rows, std::int64_t columns);
Tensor labels_in(const Node& node);
bool has_repeats(const Tensor& keys);

/// The shape [N, F] of the first operand. Throws Unspecified for another rank, or for no features.
std::pair<std::int64_t, std::int64_t> rows_and_features(const Call& call);
/// That operand as reals, which a kernel may round to float32 first.
at::Tensor real_features(const Call& call);
/// That operand, as it is compared with `marks`. Noise seldom hits one exactly, so in some members a float
/// that comes near one is taken to be it.
Tensor compared_with(const Call& call, std::span<const double> marks);

/// In the order of TreeEnsemble's codes.
inline const Names transforms{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
/// Each row of `scores` after one of those, with the noise of a kernel that computes in float32.
at::Tensor transformed(const Call& call, const at::Tensor& scores, const std::string& transform);
/// The labels at `positions`, left open in the rows that are `unsure`.
Tensor labels_at(const Call& call, const at::Tensor& positions, const at::Tensor& unsure);
/// The label of each row's highest score, left open where there is a tie or a NaN.
Tensor top_labels(const Call& call, const at::Tensor& scores);

/// Adds a matrix of rows to score: the subject if it is one, or another value. Returns N and F.
std::pair<std::int64_t, std::int64_t> draw_rows(Draft& draft);
/// Numbers that float32 holds.
std::vector<double> draw_reals(Random& random, std::int64_t count, double spread = 1);
/// One that is often an element of the subject, so that comparisons with it meet equality.
double draw_threshold(Draft& draft);
/// Distinct integers in order: half of the time 0, 1, 2 and so on.
Shape draw_labels(Random& random, std::int64_t count);
std::int64_t draw_class_count(Draft& draft);

}  // namespace jostle::classical
