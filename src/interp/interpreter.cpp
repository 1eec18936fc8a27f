#include "interp/interpreter.hpp"

#include "base/text.hpp"
#include "graph/functions.hpp"
#include "interp/step.hpp"

namespace jostle {

class Interpreter::Unroller final : public Trace {
 public:
  Unroller(Interpreter& owner, const Node& traced, const Schema& traced_schema, bool inlined)
      : Trace(traced, traced_schema), owner_(owner), inlined_(inlined) {}

  const Tensor& value(const std::string& name) const override {
    const auto found = owner_.rounded_.find(name);
    if (found == owner_.rounded_.end()) throw Invalid("{} reads '{}', which is not defined", node.op, name);
    return found->second;
  }

  std::int64_t decide(const std::string& name) override {
    const Tensor& decision = value(name);
    if (decision.size() != 1 || is_float(decision.type))
      throw Invalid("{}: a condition or count must be one whole number", node.op);
    owner_.steps_.push_back({{node.op, {name}}, nullptr, &schema, inlined_});
    return static_cast<std::int64_t>(decision.integer_at(0));
  }

  Names run(const Subgraph& body, const Names& arguments) override {
    if (body.inputs.size() != arguments.size())
      throw Invalid("{}: the body has the wrong number of inputs", node.op);
    if (--owner_.bodies_left_ < 0)
      throw TooLarge("{} runs past the limit of {} iterations", node.op, max_body_runs);
    std::map<std::string, std::string> actual;
    for (std::size_t i = 0; i < arguments.size(); ++i) actual[body.inputs[i].name] = arguments[i];
    for (const std::string& name : body.local_names()) actual.emplace(name, owner_.new_name());
    const auto rename = [&](std::string& name) {
      if (const auto found = actual.find(name); found != actual.end()) name = found->second;
    };
    for (Node inner : body.nodes) {
      rename_values(inner, rename);
      owner_.append(inner, schema.opset, inlined_);
    }
    Names results;
    for (const Port& port : body.outputs) rename(results.emplace_back(port.name));
    return results;
  }

  Names rehearse(const Subgraph& body, const Names& arguments) override {
    // The branches in a function body are ONNX's own, and no part of the model.
    if (inlined_) return {};
    const Mark before = owner_.mark();
    // A long loop here must leave iterations for the path that is taken.
    const std::int64_t kept = owner_.bodies_left_ - std::min<std::int64_t>(owner_.bodies_left_ / 2, 256);
    owner_.bodies_left_ -= kept;
    bool is_sound = false;
    Names results;
    try {
      results = run(body, arguments);
      is_sound = owner_.notes_.refusals() == before.notes.refusals();
    } catch (const NoAnswer&) {
      // That is no fault of the model, since the body is not run on these values.
    }
    owner_.rewind(before);
    owner_.bodies_left_ = kept + std::max<std::int64_t>(owner_.bodies_left_, 0);
    if (!is_sound) allow_refusal();
    return results;
  }

  void allow_refusal() override { owner_.notes_.allow_refusal(); }

  std::string add(const std::string& op, Names inputs, Attributes attributes) override {
    std::string name = owner_.new_name();
    owner_.append({op, std::move(inputs), {name}, std::move(attributes)}, schema.opset, inlined_);
    return name;
  }

  void finish(const Names& results) override {
    if (results.size() != node.outputs.size())
      throw Invalid("{}: the body has the wrong number of outputs", node.op);
    for (std::size_t i = 0; i < results.size(); ++i) {
      // The newest Identity takes sequences too.
      if (!node.outputs[i].empty())
        owner_.append({"Identity", {results[i]}, {node.outputs[i]}}, max_opset(), inlined_);
    }
  }

 private:
  Interpreter& owner_;
  bool inlined_;
};

Interpreter::Interpreter(int opset, std::int64_t element_limit)
    : opset_(opset), element_limit_(element_limit) {}

Interpreter::Interpreter(const Graph& graph, std::int64_t element_limit)
    : Interpreter(graph.opset, element_limit) {
  for (const auto& [name, value] : graph.leaves) bind(name, value);
  for (const Node& node : graph.nodes) append(node);
  for (const std::string& name : graph.outputs) {
    if (!rounded_.contains(name)) throw Invalid("nothing computes the output '{}'", name);
  }
}

void Interpreter::bind(const std::string& name, const Tensor& value) { rounded_[name] = as_leaf(value); }

void Interpreter::append(const Node& node) {
  // A caller that wants only small values does not want to wait for long loops either.
  bodies_left_ = std::clamp<std::int64_t>(element_limit_ / 16, 64, max_body_runs);
  append(node, opset_, /*inlined=*/false);
}

void Interpreter::rewind(const Mark& mark) {
  steps_.resize(mark.steps);
  plain_nodes_.resize(mark.plain_nodes);
  notes_ = mark.notes;
}

std::string Interpreter::new_name() { return fmt::format("inlined/{}", names_made_++); }

void Interpreter::append(const Node& node, int opset, bool inlined) {
  const Schema& schema = schema_of(node, opset);
  for (const std::string& name : node.inputs) {
    if (!name.empty() && !rounded_.contains(name))
      throw Invalid("{} reads '{}' before it is defined", node.op, name);
  }
  const Operator* op = find_operator(node.op);
  if (op != nullptr && op->unroll) {
    Unroller trace(*this, node, schema, inlined);
    op->unroll(trace);
    return;
  }
  if (op != nullptr && op->evaluate) {
    Step step{node, op, &schema, inlined};
    evaluate(step, rounded_, notes_, /*rounds=*/true);
    steps_.push_back(std::move(step));
  } else {
    Call call{node, schema, {}, {}, notes_, /*rounds=*/true, inlined, element_limit_};
    for (const std::string& name : node.inputs)
      call.operands.push_back(name.empty() ? Tensor() : rounded_.at(name));
    check_types(call);
    if (op != nullptr && op->check) op->check(call);
    const FunctionBody body = expand_function(node, opset, rounded_, [this] { return new_name(); });
    for (const Node& inner : body.nodes) append(inner, body.opset, /*inlined=*/true);
  }
  if (!inlined) plain_nodes_.push_back(node);
}

void Interpreter::evaluate(const Step& step, Values& computed, Noise& noise, bool rounds) const {
  Call call{step.node, *step.schema, {}, {}, noise, rounds, step.inlined, element_limit_};
  call.operands.reserve(step.node.inputs.size());
  for (const std::string& name : step.node.inputs) {
    Tensor& operand = call.operands.emplace_back();
    if (noise.active()) call.rounded_operands.push_back(name.empty() ? nullptr : &rounded_.at(name));
    if (name.empty()) continue;
    const auto found = computed.find(name);
    operand = found != computed.end() ? found->second : rounded_.at(name);
    if (!noise.active()) continue;
    const auto sizes = [](const Tensor& part) { return part.data.sizes(); };
    if (!std::ranges::equal(operand.parts(), rounded_.at(name).parts(), {}, sizes, sizes))
      throw Unspecified("a shape depends on rounding");
    if (is_float(operand.type) && !operand.is_sequence())
      operand.data = noise.used(operand.data, operand.type);
  }

  try {
    if (rounds) check_types(call);
    const Results results = step.op->evaluate(call);
    for (std::size_t i = 0; i < step.node.outputs.size(); ++i) {
      if (!call.wants(i)) continue;
      require(i < results.values.size(), "it has too many outputs");
      computed[step.node.outputs[i]] = settle(call, results.values[i], i, step.op->rounding);
    }
  } catch (const Invalid& error) {
    throw Invalid("{}: {}", step.node.op, error.what());
  } catch (const Unspecified& error) {
    throw Unspecified("{}: {}", step.node.op, error.what());
  } catch (const c10::Error& error) {
    throw Unsupported("the reference cannot run this {}: {}", step.node.op,
                      one_line(error.what_without_backtrace()));
  }
}

std::vector<Tensor> Interpreter::rerun(const std::vector<std::string>& outputs, Noise& noise) const {
  constexpr std::size_t few_steps = 24;
  Values computed;
  // A long graph would otherwise need its memory twice.
  std::map<std::string_view, const Step*> last_readers;
  if (steps_.size() > few_steps) {
    for (const Step& step : steps_) {
      for (const std::string& name : step.node.inputs) last_readers[name] = &step;
    }
    for (const std::string& name : outputs) last_readers.erase(name);
  }
  for (const Step& step : steps_) {
    if (step.op != nullptr) {
      evaluate(step, computed, noise, /*rounds=*/false);
    } else if (const auto decision = computed.find(step.node.inputs.front());
               decision != computed.end() &&
               !decision->second.data.equal(rounded_.at(decision->first).data)) {
      throw Unspecified("the path through {} depends on rounding", step.node.op);
    }
    for (const std::string& name : step.node.inputs) {
      if (const auto reader = last_readers.find(name);
          reader != last_readers.end() && reader->second == &step)
        computed.erase(name);
    }
  }
  return map_to_vector(outputs, [&](const std::string& name) {
    return computed.contains(name) ? computed[name] : rounded_.at(name);
  });
}

}  // namespace jostle
