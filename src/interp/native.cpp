#include "interp/native.hpp"

#include <ranges>

#include "base/text.hpp"
#include "graph/edit.hpp"
#include "graph/functions.hpp"
#include "interp/step.hpp"

namespace jostle {
namespace {

/// `value` as the reference stores it.
void widen(Tensor& value) {
  if (value.data.defined()) value.data = value.data.to(at::kCPU, storage_of(value.type)).contiguous();
}

/// Whether no other tensor shares the float's elements, and none of them stands for several.
bool is_spare(const at::Tensor& x) {
  return x.is_floating_point() && x.use_count() == 1 && x.storage().use_count() == 1 &&
         x.is_non_overlapping_and_dense();
}

/// Whether the operator gives the right result for integers that are held as floats.
bool takes_quantized(const Operator& op) {
  return op.rounding == Rounding::moved || op.name == "DequantizeLinear" || op.name == "Cast" ||
         op.name == "MaxPool" || op.name == "Shape";
}

}  // namespace

NativeProgram::NativeProgram(Graph graph, at::Device device) : device_(device) {
  prune(graph);
  Values values;
  for (auto& [name, leaf] : graph.leaves) {
    if (leaf.is_sequence()) throw Unsupported("the native mode lacks sequences");
    add_slot(name, values[name] = narrowed(leaf.type, std::exchange(leaf.data, {})), !graph.is_input(name));
  }
  std::map<std::string, const Node*> last_readers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) last_readers[name] = &node;
  }
  for (const Node& node : graph.nodes) {
    append(node, graph.opset, values);
    std::erase_if(values, [&](const auto& entry) {
      const auto reader = last_readers.find(entry.first);
      return reader == last_readers.end() || reader->second == &node;
    });
  }
  for (const Step& step : steps_) {
    if (step.node.op != "Conv") continue;
    at::Tensor& weights = slots_[step.inputs[1]].constant;
    if (weights.defined() && weights.dim() == 4) weights = weights.contiguous(at::MemoryFormat::ChannelsLast);
  }
}

Tensor NativeProgram::narrowed(Type type, const at::Tensor& data) const {
  const bool is_quantized = is_integer(type) && byte_width(type) <= 2 && data.scalar_type() == at::kFloat;
  if (type == Type::float64) return {type, data.to(at::kCPU, at::kDouble).contiguous()};
  if (is_float(type) || is_quantized) return {type, data.to(device_, at::kFloat)};
  return make_tensor(type, data.cpu());
}

std::size_t NativeProgram::slot_of(const std::string& name) const {
  const auto found = slot_names_.find(name);
  if (found == slot_names_.end()) throw Invalid("nothing computes '{}'", name);
  return found->second;
}

std::size_t NativeProgram::add_slot(const std::string& name, const Tensor& value, bool is_constant) {
  slots_.push_back({name, value.type, value.shape(), is_constant ? value.data : at::Tensor()});
  elements_ += is_constant ? 0 : value.size();
  return slot_names_[name] = slots_.size() - 1;
}

void NativeProgram::append(const Node& node, int opset, Values& values) {
  const Schema& schema = schema_of(node, opset);
  const Operator* op = find_operator(node.op);
  if (node.has_body()) throw Unsupported("the native mode lacks {}", node.op);
  std::vector<std::size_t> inputs;
  std::vector<Tensor> operands;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? omitted : slot_of(name));
    operands.push_back(name.empty() ? Tensor() : values.at(name));
  }
  if (op == nullptr || !op->evaluate) {
    const FunctionBody body =
        expand_function(node, opset, values, [this] { return fmt::format("inlined/{}", names_made_++); });
    for (const Node& inner : body.nodes) append(inner, body.opset, values);
    return;
  }
  const bool is_constant = std::ranges::all_of(
      inputs, [&](std::size_t slot) { return slot == omitted || slots_[slot].constant.defined(); });
  Step& step = steps_.emplace_back(node, op, &schema, inputs);
  const std::vector<Tensor> results = evaluate(step, std::move(operands));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& name = node.outputs[i];
    step.outputs.push_back(name.empty() ? omitted : add_slot(name, values[name] = results[i], is_constant));
  }
  if (is_constant) steps_.pop_back();
}

std::vector<Tensor> NativeProgram::evaluate(const Step& step, std::vector<Tensor> operands) const try {
  Noise no_noise;
  Call call{step.node,         *step.schema,        std::move(operands), {}, no_noise, /*rounds=*/true,
            /*inlined=*/false, max_native_elements, /*native=*/true};
  for (Tensor& operand : call.operands) {
    const bool is_quantized =
        operand.data.defined() && !is_float(operand.type) && operand.data.is_floating_point();
    if (is_quantized && !takes_quantized(*step.op)) widen(operand);
  }
  call.may_overwrite =
      call.has(0) && is_spare(call[0]) && std::ranges::none_of(call.operands, [](const Tensor& operand) {
        return operand.data.defined() && operand.data.requires_grad();
      });
  const bool has_weights =
      step.inputs.size() > 1 && step.inputs[1] != omitted && slots_[step.inputs[1]].constant.defined();
  if (has_weights && (step.outputs.empty() || step.packed.defined())) call.packed = &step.packed;
  const Results results = [&] {
    try {
      if (!step.wide) return step.op->evaluate(call);
    } catch (const c10::Error&) {
      // A plain loop, or a constant of the operator's own, met another storage or device than the
      // reference's.
    }
    std::ranges::for_each(call.operands, widen);
    call.native = call.may_overwrite = false;
    Results wide = step.op->evaluate(call);
    step.wide = true;
    return wide;
  }();
  std::vector<Tensor> values(step.node.outputs.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!call.wants(i)) continue;
    require(i < results.values.size(), "it has too many outputs");
    const Tensor& result = results.values[i];
    if (result.is_sequence()) throw Unsupported("the native mode lacks sequences");
    values[i] = narrowed(type_of_result(call, result, i), result.data);
  }
  return values;
} catch (const Invalid& error) {
  throw Invalid("{}: {}", step.node.op, error.what());
} catch (const c10::Error& error) {
  throw Unsupported("the native mode cannot run this {}: {}", step.node.op,
                    one_line(error.what_without_backtrace()));
}

NativeProgram::Route NativeProgram::route(const Names& inputs, const Names& outputs) const {
  Route route;
  for (const std::string& name : inputs) route.inputs_.push_back(slot_of(name));
  std::set<std::size_t> wanted;
  for (const std::string& name : outputs) {
    wanted.insert(route.outputs_.emplace(slot_of(name), route.outputs_.size())->first);
  }
  std::set<std::size_t> read_later;
  const auto is_given = [&](std::size_t slot) {
    return slot == omitted || contains(route.inputs_, slot) || slots_[slot].constant.defined();
  };
  for (std::size_t index = steps_.size(); index-- > 0;) {
    const Step& step = steps_[index];
    std::size_t needed = 0;
    for (const std::size_t slot : step.outputs) needed += is_given(slot) ? 0 : wanted.erase(slot);
    if (needed == 0) continue;
    Route::Stop& stop = route.stops_.emplace_back(index);
    for (const auto* slots : {&step.inputs, &step.outputs}) {
      for (const std::size_t slot : *slots) {
        if (slot != omitted && read_later.insert(slot).second) stop.released.push_back(slot);
      }
    }
    wanted.insert(step.inputs.begin(), step.inputs.end());
  }
  for (const std::size_t slot : wanted) {
    if (!is_given(slot)) throw Invalid("the outputs also need '{}'", slots_[slot].name);
  }
  std::ranges::reverse(route.stops_);
  return route;
}

void NativeProgram::run(const Route& route, std::span<const at::Tensor> inputs, const Watch& watch) const {
  std::vector<at::Tensor> values(slots_.size());
  const auto define = [&](std::size_t slot, const at::Tensor& data) {
    if (slot == omitted) return;
    values[slot] = data;
    for (auto [each, end] = route.outputs_.equal_range(slot); each != end; ++each) watch(each->second, data);
  };
  for (const auto& [slot, position] : route.outputs_) {
    if (slots_[slot].constant.defined()) define(slot, slots_[slot].constant);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i)
    define(route.inputs_.at(i), narrowed(slots_[route.inputs_[i]].type, inputs[i]).data);
  for (const Route::Stop& stop : route.stops_) {
    const Step& step = steps_[stop.step];
    std::vector<Tensor> operands;
    operands.reserve(step.inputs.size());
    for (const std::size_t slot : step.inputs) {
      Tensor& operand = operands.emplace_back();
      if (slot != omitted)
        operand = {slots_[slot].type, values[slot].defined() ? values[slot] : slots_[slot].constant};
    }
    // Releasing these first lets the operator see that it holds the last reference.
    for (const std::size_t slot : stop.released) values[slot].reset();
    const std::vector<Tensor> results = evaluate(step, std::move(operands));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!contains(route.inputs_, step.outputs[i])) define(step.outputs[i], results[i].data);
    }
    for (const std::size_t slot : stop.released) values[slot].reset();
  }
}

Names NativeProgram::side_inputs(const std::string& from, const std::string& to) const {
  std::set<std::size_t> affected{slot_of(from)};
  for (const Step& step : steps_) {
    if (std::ranges::any_of(step.inputs,
                            [&](std::size_t slot) { return slot != omitted && affected.contains(slot); }))
      affected.insert(step.outputs.begin(), step.outputs.end());
  }
  std::set<std::size_t> wanted{slot_of(to)};
  for (const Step& step : steps_ | std::views::reverse) {
    const bool between = std::ranges::any_of(step.outputs, [&](std::size_t slot) {
      return slot != omitted && slot != slot_of(from) && affected.contains(slot) && wanted.contains(slot);
    });
    if (between) wanted.insert(step.inputs.begin(), step.inputs.end());
  }
  Names names;
  for (const std::size_t slot : wanted) {
    if (slot != omitted && !affected.contains(slot) && !slots_[slot].constant.defined())
      names.push_back(slots_[slot].name);
  }
  return names;
}

}  // namespace jostle
