#include "interp/recorder.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include <ranges>

#include "base/text.hpp"
#include "graph/errors.hpp"

namespace jostle {
namespace {

/// A larger constant is a parameter.
constexpr std::int64_t most_inline_elements = 16;

/// ATen's callbacks are plain functions.
thread_local Recorder* current = nullptr;

const void* memory_of(const at::Tensor& tensor) { return tensor.storage().unsafeGetStorageImpl(); }

std::size_t hash_of(const at::Tensor& tensor) {
  return std::hash<std::string_view>()(
      {static_cast<const char*>(tensor.storage().data()), tensor.storage().nbytes()});
}

std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
    if (value.isList()) std::ranges::move(tensors_in(value.toListRef()), std::back_inserter(tensors));
  }
  return tensors;
}

std::string number_literal(const at::Scalar& number) {
  if (number.isBoolean()) return number.toBool() ? "True" : "False";
  if (number.isIntegral(false)) return std::to_string(number.toLong());
  if (number.isComplex())
    return fmt::format("complex({}, {})", number.toComplexDouble().real(), number.toComplexDouble().imag());
  const std::string text = fmt::format("{}", number.toDouble());
  if (!std::isfinite(number.toDouble())) return fmt::format("float(\"{}\")", text);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string type_literal(at::ScalarType type) {
  return fmt::format("torch.{}", c10::getDtypeNames(type).first);
}

}  // namespace

class Recorder::Writer {
 public:
  explicit Writer(const Recorder& recorder) : recorder_(recorder) {
    for (const at::Tensor& input : recorder.inputs_)
      names_[input.unsafeGetTensorImpl()] = parameters_.emplace_back(fmt::format("x{}", parameters_.size()));
  }

  void write(const Record& record) {
    const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow(
        record.op.name.c_str(), record.op.overload_name.c_str());
    const c10::FunctionSchema& schema = op.schema();
    Names arguments;
    bool has_skipped = false;
    for (std::size_t i = 0; i < record.arguments.size(); ++i) {
      const c10::Argument& formal = schema.arguments()[i];
      const c10::IValue& value = record.arguments[i];
      const bool is_default = formal.default_value() && !value.isTensor() && !value.isList() &&
                              value.tagKind() == formal.default_value()->tagKind() &&
                              value == *formal.default_value();
      const bool is_placement =
          contains(std::array{"layout", "pin_memory"}, formal.name()) && formal.default_value();
      if (is_default || is_placement) {
        has_skipped = true;
        continue;
      }
      arguments.push_back((formal.kwarg_only() || has_skipped ? formal.name() + "=" : "") +
                          literal(value, formal.name()));
    }
    Names results;
    for (const at::Tensor& result : record.results)
      results.push_back(names_[result.unsafeGetTensorImpl()] = fmt::format("v{}", results_++));
    const bool is_list = schema.returns().front().type()->kind() == c10::TypeKind::ListType;
    lines_ += fmt::format(
        "    {}{} = torch.ops.{}.{}({})\n", fmt::join(results, ", "),
        is_list && results.size() == 1 ? "," : "", fmt::join(split(record.op.name, ":"), "."),
        record.op.overload_name.empty() ? "default" : record.op.overload_name, fmt::join(arguments, ", "));
  }

  Function finish(const std::vector<at::Tensor>& outputs) {
    const Names results =
        map_to_vector(outputs, [&](const at::Tensor& output) { return tensor_literal(output); });
    return {fmt::format("def program({}):\n{}    return ({},)\n", fmt::join(parameters_, ", "), lines_,
                        fmt::join(results, ", ")),
            std::move(constants_)};
  }

 private:
  std::string device() const { return recorder_.inputs_.empty() ? "None" : "x0.device"; }

  std::string tensor_literal(const at::Tensor& tensor) {
    if (!tensor.defined()) return "None";
    if (const auto found = names_.find(tensor.unsafeGetTensorImpl()); found != names_.end())
      return found->second;
    if (recorder_.live_.contains(memory_of(tensor)))
      throw Unsupported("a view was made without an ATen call");
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) return number_literal(tensor.item());
    if (tensor.numel() > most_inline_elements) {
      if (tensor.is_complex()) throw Unsupported("it needs a complex constant");
      constants_.push_back(tensor);
      return names_[tensor.unsafeGetTensorImpl()] =
                 parameters_.emplace_back(fmt::format("c{}", constants_.size() - 1));
    }
    const Names elements = map_to_vector(tensor.flatten().unbind(),
                                         [](const at::Tensor& each) { return number_literal(each.item()); });
    const std::string values =
        fmt::format(fmt::runtime(tensor.dim() == 0 ? "{}" : "[{}]"), fmt::join(elements, ", "));
    return fmt::format("torch.tensor({}, dtype={}, device={}){}", values, type_literal(tensor.scalar_type()),
                       device(), tensor.dim() > 1 ? fmt::format(".reshape({})", tensor.sizes().vec()) : "");
  }

  /// Enumerations arrive as numbers, so the parameter's `name` tells them.
  std::string literal(const c10::IValue& value, const std::string& name) {
    if (value.isNone()) return "None";
    if (value.isTensor()) return tensor_literal(value.toTensor());
    if (value.isDevice()) return device();
    if (value.isString()) return to_text(value.toStringRef());
    if (value.isInt() && name == "dtype") return type_literal(value.toScalarType());
    if (value.isInt() && name == "memory_format")
      return std::array{"torch.contiguous_format", "torch.preserve_format", "torch.channels_last",
                        "torch.channels_last_3d"}
          .at(value.toInt());
    if (value.isScalar()) return number_literal(value.toScalar());
    if (!value.isList()) throw Unsupported("Python cannot write the argument {}", name);
    const Names items =
        map_to_vector(value.toListRef(), [&](const c10::IValue& item) { return literal(item, ""); });
    return fmt::format("[{}]", fmt::join(items, ", "));
  }

  const Recorder& recorder_;
  std::map<const void*, std::string> names_;
  Names parameters_;
  std::vector<at::Tensor> constants_;
  std::string lines_;
  int results_ = 0;
};

Recorder::Recorder(std::vector<at::Tensor> inputs)
    : inputs_(std::move(inputs)),
      handle_(at::addThreadLocalCallback(at::RecordFunctionCallback(enter, leave)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({at::RecordScope::FUNCTION}))) {
  for (const at::Tensor& input : inputs_) live_[memory_of(input)] = hash_of(input);
  current = this;
}

Recorder::~Recorder() {
  at::removeCallback(handle_);
  current = nullptr;
}

std::unique_ptr<at::ObserverContext> Recorder::enter(const at::RecordFunction& call) {
  if (current->depth_++ > 0) return nullptr;
  current->arguments_.assign(call.inputs().begin(), call.inputs().end());
  for (const at::Tensor& operand : tensors_in(current->arguments_)) {
    if (current->is_as_left(operand)) continue;
    current->is_spoiled_ |= current->live_.contains(memory_of(operand));
    current->looped_.insert(memory_of(operand));
  }
  return nullptr;
}

void Recorder::leave(const at::RecordFunction& call, at::ObserverContext* /*context*/) {
  if (--current->depth_ == 0) current->note(call);
}

void Recorder::note(const at::RecordFunction& call) {
  const std::optional<c10::OperatorName> op = call.operator_name();
  Record record{op.value_or(c10::OperatorName("", "")), std::move(arguments_), tensors_in(call.outputs())};
  const std::vector<at::Tensor> operands = tensors_in(record.arguments);
  const bool is_live =
      std::ranges::any_of(operands, [&](const at::Tensor& each) { return live_.contains(memory_of(each)); });
  for (const at::Tensor& result : record.results) {
    is_spoiled_ |= is_live && looped_.contains(memory_of(result));
    (is_live ? live_ : fixed_)[memory_of(result)] = hash_of(result);
  }
  // Such as `to` with the type that the tensor has.
  const bool is_idle = record.results.size() == 1 && !record.op.name.ends_with('_') && !operands.empty() &&
                       record.results.front().is_same(operands.front());
  if (op && !record.results.empty() && !is_idle) records_.push_back(std::move(record));
}

bool Recorder::is_as_left(const at::Tensor& tensor) const {
  const auto& hashes = live_.contains(memory_of(tensor)) ? live_ : fixed_;
  const auto found = hashes.find(memory_of(tensor));
  return found == hashes.end() || found->second == hash_of(tensor);
}

bool Recorder::follows_inputs(const at::Tensor& tensor) const {
  const bool follows = live_.contains(memory_of(tensor));
  if (is_spoiled_ || (follows && !is_as_left(tensor))) throw Unsupported("it needs plain loops");
  return follows;
}

Recorder::Function Recorder::finish(const std::vector<at::Tensor>& outputs) {
  // What follows is no part of the program.
  ++depth_;
  std::set<const void*> needed;
  const auto need = [&](const std::vector<at::Tensor>& tensors) {
    for (const at::Tensor& tensor : tensors) {
      if (live_.contains(memory_of(tensor))) needed.insert(memory_of(tensor));
    }
  };
  need(outputs);
  std::vector<const Record*> kept;
  for (const Record& record : records_ | std::views::reverse) {
    if (std::ranges::none_of(record.results,
                             [&](const at::Tensor& each) { return needed.contains(memory_of(each)); }))
      continue;
    need(tensors_in(record.arguments));
    kept.push_back(&record);
  }
  Writer writer(*this);
  for (const Record* record : kept | std::views::reverse) writer.write(*record);
  return writer.finish(outputs);
}

}  // namespace jostle
