// Inputs for a user's model that comes without any.
#pragma once

#include "base/text.hpp"
#include "graph/case_file.hpp"

namespace jostle {

/// What --shape and --input say, each as NAME=VALUE.
struct InputOptions {
  Names shapes;
  Names inputs;
};

/// What --shape calls an open dimension of an input.
std::string dimension_name(const std::string& input, const onnx::TensorShapeProto::Dimension& dimension,
                           int axis);

/// Why a set of inputs does not suit a model.
struct Objection {
  std::string reason;
  /// Whether the model runs on them, but its outputs hold no finite number.
  bool is_blank = false;
};

class InputSearch {
 public:
  /// Both must outlive it. Throws InputError if the options do not fit the model.
  InputSearch(const StoredCase& stored, const InputOptions& options, bool is_large = false);

  /// Says whether a graph's inputs suit the model.
  using Test = std::function<std::optional<Objection>(const Graph&)>;

  /// Binds one set of inputs after another in `graph` until there is no objection. If there always is, the
  /// first set stays, or the first that is blank, and the objection to it is returned. Stored inputs
  /// are the only set.
  std::optional<Objection> run(Graph& graph, const Test& objection);
  /// After that, binds a further set: other numbers and, as far as the model takes them, a `batch` of rows
  /// with padding and token types. A batch of under 3 also gets uneven sizes. False if none suits, or if no
  /// input is generated.
  bool vary(Graph& graph, std::int64_t batch, const Test& objection);

  /// For a verdict's detail, such as "on generated inputs (batch=1, tokens=32)". Empty if none were made.
  std::string describe() const;
  /// The same for several of the sets, given the `sizes` of each.
  using Sizes = std::map<std::string, std::int64_t>;
  std::string describe(const std::vector<Sizes>& sets) const;
  /// The size of each open dimension, by its symbol, or else by a name such as "x[2]".
  const Sizes& sizes() const { return sizes_; }
  /// What to tell the user when no set suited.
  std::string advice() const;

 private:
  const onnx::TypeProto& declared(const std::string& input) const;
  std::string dimension_name(const std::string& input, int axis) const;
  void take_shape(const std::string& option);
  void take_input(const std::string& option);
  void pin(const std::string& input, const Shape& shape, const std::string& option);
  std::vector<Sizes> candidates() const;
  /// Equal, even sizes hide swapped axes and wrong rounding. The most uneven come first.
  std::vector<Sizes> uneven_forms_of(const Sizes& even) const;
  void bind(Graph& graph) const;
  bool is_mask(const std::string& input) const;
  /// The length of the rows of tokens, or 0 if no input has any.
  std::int64_t token_count() const;
  Tensor make(const std::string& input) const;
  bool generates() const { return stored_.made_up_inputs && given_.size() < stored_.graph.inputs.size(); }
  /// The rows of the table that the input indexes, or 0.
  std::int64_t rows_indexed_by(const std::string& input) const;

  const StoredCase& stored_;
  const onnx::GraphProto& proto_;
  bool is_large_;
  /// The open dimensions, and whether each is the first axis where it first occurs.
  std::map<std::string, bool> open_;
  Sizes pinned_;
  /// Those of the first set that suited, and of the present one.
  Sizes first_sizes_;
  Sizes sizes_;
  /// Small positive numbers can index, divide, and have roots and logarithms.
  bool is_plain_ = false;
  bool is_padded_ = false;
  bool has_token_types_ = false;
  std::uint64_t set_ = 0;
  Values given_;
  std::map<std::string, double> fills_;
  std::size_t tried_ = 0;
};

}  // namespace jostle
