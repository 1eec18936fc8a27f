#include "model/network/ports.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace jostle::model {
namespace {

Role role_of(const std::string& name) {
  for (const auto& [word, role] : {std::pair{"mask", Role::mask},
                                   {"type", Role::segments},
                                   {"segment", Role::segments},
                                   {"position", Role::positions},
                                   {"len", Role::length}}) {
    if (mentions(lower_case(name), word)) return role;
  }
  return Role::values;
}

}  // namespace

Ports::Ports(const onnx::GraphProto& graph, const fs::path& path) {
  std::set<std::string> constants;
  for (const onnx::TensorProto& constant : graph.initializer()) constants.insert(constant.name());
  std::vector<const onnx::ValueInfoProto*> declared;
  for (const onnx::ValueInfoProto& each : graph.input()) {
    if (!constants.contains(each.name())) declared.push_back(&each);
  }
  for (const onnx::ValueInfoProto* each : declared) {
    ports.push_back({each->name(), static_cast<Type>(each->type().tensor_type().elem_type()),
                     declared.size() > 1 ? role_of(each->name()) : Role::values});
  }
  const auto main = std::ranges::find(ports, Role::values, &Port::role);
  reads_text = main != ports.end() && (main->type == Type::int32 || main->type == Type::int64);
  if (std::ranges::count(ports, Role::values, &Port::role) != 1 || (ports.size() > 1 && !reads_text))
    throw InputError("{}: not a classifier of images or texts: it has {}{}", path.string(),
                     counted(std::ssize(ports), "input"),
                     reads_text ? ", and their names do not tell the ids from the mask" : "");

  const onnx::TypeProto::Tensor& type = declared[main - ports.begin()]->type().tensor_type();
  input = main->name;
  input_type = main->type;
  for (const auto& dimension : type.shape().dim())
    input_shape.push_back(dimension.dim_value() > 0 ? dimension.dim_value() : -1);
  if (!type.has_shape()) input_shape.assign(reads_text ? 2 : 4, -1);
  const std::size_t rank = input_shape.size();
  const bool is_real = contains(std::array{Type::float32, Type::float16, Type::float64}, input_type);
  const bool is_bytes = input_type == Type::uint8 || input_type == Type::int8;
  if (reads_text ? rank == 2 : rank <= 4 && ((is_real && rank >= 2) || (is_bytes && rank >= 3))) return;
  throw InputError("{}: not a classifier of images or texts: its input '{}' is {}[{}]", path.string(), input,
                   lower_case(onnx::TensorProto::DataType_Name(type.elem_type())),
                   fmt::join(input_shape, ", "));
}

}  // namespace jostle::model
