// The interpreter's native mode: the same operators, at the speed of ATen's own kernels. Floats of 32 bits or
// fewer are held as float32 on the chosen device, and are rounded only by Cast. Integers stay on the CPU,
// except quantised ones, which are held as floats so that a gradient passes them. A node that needs plain
// loops runs in the reference's wide storage instead.
#pragma once

#include <atomic>
#include <deque>

#include "ops/operator.hpp"

namespace jostle {

/// No value of a trained model may have more elements.
inline constexpr std::int64_t max_native_elements = std::int64_t{1} << 31;

/// Runs may go on in several threads at once.
class NativeProgram {
 public:
  /// Inlines function bodies, and computes what does not depend on the inputs. To learn the types, it runs
  /// once on the inputs' values in `graph`. Throws a NoAnswer, also for control flow and sequences.
  NativeProgram(Graph graph, at::Device device);

  /// The steps from some values to others.
  class Route {
    friend NativeProgram;
    struct Stop {
      std::size_t step;
      /// The values that no later step reads.
      std::vector<std::size_t> released;
    };
    std::vector<std::size_t> inputs_;
    std::multimap<std::size_t, std::size_t> outputs_;
    std::vector<Stop> stops_;
  };
  /// Any value may be an input or an output. Throws Invalid if the outputs need other inputs.
  Route route(const Names& inputs, const Names& outputs) const;

  /// Gets each output, with its position, as soon as it is there. So none need outlive its use.
  using Watch = std::function<void(std::size_t, const at::Tensor&)>;
  /// Throws a NoAnswer.
  void run(const Route& route, std::span<const at::Tensor> inputs, const Watch& watch) const;

  /// What the steps between two values read besides `from` and constants.
  Names side_inputs(const std::string& from, const std::string& to) const;
  /// As it was in the first run.
  const Shape& shape_of(const std::string& name) const { return slots_[slot_of(name)].shape; }
  /// Undefined if the value depends on the inputs.
  at::Tensor constant(const std::string& name) const { return slots_[slot_of(name)].constant; }
  /// The elements that the first run computed.
  std::int64_t elements() const { return elements_; }
  at::Device device() const { return device_; }

 private:
  static constexpr std::size_t omitted = -1;

  struct Slot {
    std::string name;
    Type type;
    Shape shape;
    at::Tensor constant;
  };
  struct Step {
    Node node;
    const Operator* op;
    const Schema* schema;
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> outputs;
    /// Set once it is seen to need plain loops.
    mutable std::atomic<bool> wide = false;
    /// For `Call::packed`.
    mutable at::Tensor packed;
  };

  std::size_t slot_of(const std::string& name) const;
  std::size_t add_slot(const std::string& name, const Tensor& value, bool is_constant);
  void append(const Node& node, int opset, Values& values);
  std::vector<Tensor> evaluate(const Step& step, std::vector<Tensor> operands) const;
  Tensor narrowed(Type type, const at::Tensor& data) const;

  at::Device device_;
  std::vector<Slot> slots_;
  std::map<std::string, std::size_t, std::less<>> slot_names_;
  std::deque<Step> steps_;
  std::int64_t elements_ = 0;
  std::int64_t names_made_ = 0;
};

}  // namespace jostle
