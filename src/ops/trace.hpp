#pragma once

#include "graph/errors.hpp"
#include "graph/schema.hpp"

namespace jostle {

/// What a control-flow operator sees of the interpreter. Such an operator computes nothing itself. It spells
/// out the path that this run takes as plain nodes, which then get the same noise and gradients as any
/// others.
class Trace {
 public:
  Trace(const Node& traced, const Schema& traced_schema) : node(traced), schema(traced_schema) {}
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  virtual ~Trace() = default;

  const Node& node;
  const Schema& schema;

  virtual const Tensor& value(const std::string& name) const = 0;
  /// The one element of a condition or a count. A run with other rounding that disagrees has no answer.
  virtual std::int64_t decide(const std::string& name) = 0;
  /// Adds a copy of the body's nodes, and returns its results. Throws TooLarge after too many.
  virtual Names run(const Subgraph& body, const Names& arguments) = 0;
  /// Tries a body that this run does not take. If it has no answer, a target that checks it may refuse the
  /// model, and there are no results. They are only to be looked at.
  virtual Names rehearse(const Subgraph& body, const Names& arguments) = 0;
  /// The node breaks a rule that real models break too, so it has an answer, but a target may refuse it.
  virtual void allow_refusal() = 0;
  /// Adds a node with one result, and returns its name.
  virtual std::string add(const std::string& op, Names inputs, Attributes attributes = {}) = 0;
  /// Makes these the node's outputs.
  virtual void finish(const Names& results) = 0;

  std::string constant(Tensor value) { return add("Constant", {}, {{"value", std::move(value)}}); }
};

}  // namespace jostle
