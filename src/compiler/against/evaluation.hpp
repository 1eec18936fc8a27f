// Runs a model node by node, as it is or *relaxed*: with 16-bit floats as float32, and with quantisers that
// neither round nor saturate. A sound copy, relaxed and given the original's weights, is the original again.
#pragma once

#include "compiler/against/model.hpp"
#include "ops/noise.hpp"

namespace jostle::against {

/// Of the values that one run may hold, each of which takes 8 bytes.
inline constexpr std::int64_t most_run_elements = std::int64_t{3} << 26;

/// Gives a value by its name. Throws Invalid if there is none.
using Reader = std::function<Tensor(const std::string&)>;
/// The `values` must outlive it.
Reader reader_of(const Values& values);

/// The numbers that the integers of a QuantizeLinear or a DequantizeLinear stand for.
struct Grid {
  /// Throws Invalid if the scale does not suit an operand of this shape.
  Grid(const Node& node, const Reader& read, at::IntArrayRef shape);

  Type type;
  /// Both broadcast with the operand.
  at::Tensor scale, zero;
  double least_code, greatest_code;

  double low() const { return ((least_code - zero) * scale).min().item<double>(); }
  double high() const { return ((greatest_code - zero) * scale).max().item<double>(); }
};

/// What a QuantizeLinear clamps to in place of a Relu or a Clip that was folded into it.
struct Limits {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};
/// For a quantiser of which nothing else is known: one whose range starts at zero stands for a Relu.
Limits usual_limits(const Grid& grid);

/// The node's results. Throws a NoAnswer.
Values evaluate(const Node& node, int opset, const Reader& read, Noise* noise = nullptr);
/// The same, relaxed. Quantised integers then have fractions, which `settled` rounds away.
Values evaluate_relaxed(const Node& node, int opset, const Reader& read, Noise* noise = nullptr,
                        std::optional<Limits> limits = {});

/// The nodes of its bodies that a node runs, on relaxed operands. Throws a NoAnswer.
std::vector<Node> path_through(Node node, int opset, const Reader& read);

/// The same numbers, as float32 if they were 16-bit floats.
Tensor widened(Tensor value);
bool has_fractions(const Tensor& value);
Tensor settled(const Tensor& value);

/// Made-up results for the gap at this place in `gaps`, which are the same in both models.
Values fill_gap(const Model& model, std::size_t place, const Reader& read, bool is_relaxed);

/// Counts the elements of a run, and throws TooLarge past `most_run_elements`.
class RunBudget {
 public:
  void take(const Values& results);

 private:
  std::int64_t elements_ = 0;
};

/// Every value of the model, relaxed. `values` holds its inputs and its constants. Throws a NoAnswer.
Values run_relaxed(const Model& model, Values values);

/// The outputs of the model as it is. `visit` sees each node's results, and nothing else keeps them.
Values run_as_it_is(const Model& model, const Values& inputs,
                    const std::function<void(const Node&, const Values&)>& visit = {});

}  // namespace jostle::against
