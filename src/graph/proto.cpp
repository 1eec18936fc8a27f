#include "graph/proto.hpp"

#include <onnx/defs/attr_proto_util.h>

#include <onnx/onnx-data.pb.h>
#include "graph/errors.hpp"
#include "graph/functions.hpp"
#include "graph/schema.hpp"
#include "graph/strings.hpp"

namespace jostle {
namespace {

constexpr std::string_view setting_prefix = "jostle.set.";

/// The typed fields hold narrow elements, and the bits of 16-bit floats, in wider slots.
template <class Field>
std::string low_bytes(const Field& field, int width) {
  std::string bytes;
  for (const auto element : field) bytes.append(reinterpret_cast<const char*>(&element), width);
  return bytes;
}

std::string bytes_of_fields(const onnx::TensorProto& proto, Type type) {
  const int width = byte_width(type);
  if (type == Type::float32) return low_bytes(proto.float_data(), width);
  if (type == Type::float64) return low_bytes(proto.double_data(), width);
  if (type == Type::int64) return low_bytes(proto.int64_data(), width);
  if (type == Type::uint32 || type == Type::uint64) return low_bytes(proto.uint64_data(), width);
  if (bit_width(type) != 6) return low_bytes(proto.int32_data(), width);
  // Only these have a slot for each element, where the other narrow types have one for each packed byte.
  const auto decode = [&](unsigned bits) { return decode_float(bits % 64, type); };
  return to_bytes({type, real_list(map_to_vector(proto.int32_data(), decode))});
}

void store(const Port& port, onnx::ValueInfoProto& info) {
  info.set_name(port.name);
  if (port.type == Type::undefined) return;
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(port.type));
  if (!port.shape) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const std::int64_t size : *port.shape) {
    auto& dimension = *shape.add_dim();
    if (size >= 0) dimension.set_dim_value(size);
  }
}

Port port_of(const onnx::ValueInfoProto& info) {
  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  if (type.elem_type() == 0) return {info.name()};
  Port port{info.name(), type_from_onnx(type.elem_type())};
  const auto size_of = [](const auto& axis) { return axis.has_dim_value() ? axis.dim_value() : -1; };
  if (type.has_shape()) port.shape = map_to_vector(type.shape().dim(), size_of);
  return port;
}

Body body_of(const onnx::GraphProto& proto) {
  if (proto.sparse_initializer_size() > 0) throw Unsupported("the reference lacks sparse initializers");
  const auto body = std::make_shared<Subgraph>(map_to_vector(proto.input(), port_of),
                                               map_to_vector(proto.output(), port_of));
  for (const onnx::TensorProto& constant : proto.initializer()) {
    std::erase_if(body->inputs, [&](const Port& port) { return port.name == constant.name(); });
    body->nodes.push_back({"Constant", {}, {constant.name()}, {{"value", from_proto(constant)}}});
  }
  for (const onnx::NodeProto& node : proto.node()) body->nodes.push_back(from_proto(node));
  return body;
}

// What an attribute holds, as ONNX takes it.
const auto& as_onnx(const auto& value) { return value; }
float as_onnx(double value) { return static_cast<float>(value); }
std::vector<float> as_onnx(const std::vector<double>& values) { return {values.begin(), values.end()}; }
onnx::TensorProto as_onnx(const Tensor& value) { return to_proto(value, ""); }

onnx::GraphProto as_onnx(const Body& body) {
  onnx::GraphProto proto;
  proto.set_name("body");
  for (const Port& port : body->inputs) store(port, *proto.add_input());
  for (const Node& node : body->nodes) *proto.add_node() = to_proto(node);
  for (const Port& port : body->outputs) store(port, *proto.add_output());
  return proto;
}

/// Its keys and its values.
std::pair<Tensor, Tensor> map_of(const onnx::MapProto& map) {
  const auto value_of = [](const onnx::TensorProto& proto) {
    const Tensor value = from_proto(proto);
    require(value.type == Type::float32 && value.size() == 1, "a map holds single floats");
    return value.reals().front();
  };
  return {map.key_type() == onnx::TensorProto::STRING
              ? make_strings({map.string_keys().begin(), map.string_keys().end()})
              : Tensor{Type::int64, integer_list(map.keys())},
          {Type::float32, real_list(map_to_vector(map.values().tensor_values(), value_of))}};
}

void store_maps(const Tensor& keys, const Tensor& values, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::MAP);
  for (std::int64_t i = 0; i < keys.size(); ++i) {
    if (i % keys.data.size(1) == 0) proto.add_map_values();
    onnx::MapProto& map = *proto.mutable_map_values()->rbegin();
    map.set_key_type(static_cast<int>(keys.type));
    const std::int64_t key = keys.integers()[i];
    keys.type == Type::string ? map.add_string_keys(string_of(key)) : map.add_keys(key);
    map.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
    *map.mutable_values()->add_tensor_values() = to_proto({values.type, values.data.flatten()[i]}, "");
  }
}

void require_known_type(const onnx::ValueInfoProto& info, bool is_output) {
  const onnx::TypeProto& type = info.type();
  const onnx::TypeProto& item = type.sequence_type().elem_type();
  const bool is_maps = item.map_type().value_type().tensor_type().elem_type() == onnx::TensorProto::FLOAT;
  if (!type.has_tensor_type() && !item.has_tensor_type() && !(is_output && is_maps))
    throw Unsupported("the reference lacks optionals, nested sequences and maps other than ZipMap's");
  type_from_onnx(tensor_type_of(type).elem_type());
}

void name_runtime_operators(std::vector<Node>& nodes, int opset) {
  for (Node& node : nodes) {
    if (is_runtime_addition(node.op, opset)) node.op = qualified_name(runtime_domain, node.op);
    edit_bodies(node, [&](Subgraph& body) { name_runtime_operators(body.nodes, opset); });
  }
}

/// The oldest version of each other domain that has the graph's operators as Jostle knows them.
std::map<std::string, int> other_domains(const Graph& graph) {
  std::map<std::string, int> versions;
  for_each_node(graph.nodes, [&](const Node& node) {
    const std::string_view domain = domain_of(node.op);
    if (domain.empty() || domain == runtime_domain) return;
    const Schema* schema = find_schema(node.op, graph.opset);
    int& version = versions[std::string(domain)];
    version = std::max(version, schema != nullptr ? schema->version : 1);
  });
  return versions;
}

/// Returns the declared shape, or null for a sequence, whose items may differ.
onnx::TensorShapeProto* declare(onnx::ValueInfoProto& info, const std::string& name, const Tensor& value) {
  info.set_name(name);
  *info.mutable_type() = type_proto(value);
  return value.is_sequence() ? nullptr : info.mutable_type()->mutable_tensor_type()->mutable_shape();
}

}  // namespace

Tensor from_proto(const onnx::TensorProto& proto) {
  const Type type = type_from_onnx(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (type == Type::string) {
    require(proto.string_data_size() == checked_size(shape), "the strings do not fill their shape");
    return {type, make_strings({proto.string_data().begin(), proto.string_data().end()}).data.reshape(shape)};
  }
  return from_bytes(type, shape, proto.has_raw_data() ? proto.raw_data() : bytes_of_fields(proto, type));
}

Tensor from_proto(const onnx::SequenceProto& proto, Type type) {
  if (proto.map_values_size() > 0) return make_maps(map_to_vector(proto.map_values(), map_of));
  std::vector<Tensor> items;
  for (const onnx::TensorProto& item : proto.tensor_values()) items.push_back(from_proto(item));
  const Type stated = items.empty() ? type : items.front().type;
  return make_sequence(stated, std::move(items));
}

Attribute from_proto(const onnx::AttributeProto& proto) {
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return proto.i();
    case onnx::AttributeProto::FLOAT:
      return double{proto.f()};
    case onnx::AttributeProto::STRING:
      return proto.s();
    case onnx::AttributeProto::INTS:
      return Shape(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    case onnx::AttributeProto::TENSOR:
      return from_proto(proto.t());
    case onnx::AttributeProto::STRINGS:
      return Names(proto.strings().begin(), proto.strings().end());
    case onnx::AttributeProto::GRAPH:
      return body_of(proto.g());
    default:
      throw Unsupported("the reference lacks attributes of kind {}, such as {}",
                        onnx::AttributeProto::AttributeType_Name(proto.type()), proto.name());
  }
}

Node from_proto(const onnx::NodeProto& proto) {
  Node node{qualified_name(proto.domain(), proto.op_type()),
            {proto.input().begin(), proto.input().end()},
            {proto.output().begin(), proto.output().end()}};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    node.attributes.emplace(attribute.name(), from_proto(attribute));
  }
  return node;
}

Graph from_proto(const onnx::ModelProto& model) {
  const onnx::GraphProto& proto = model.graph();
  if (proto.sparse_initializer_size() > 0) throw Unsupported("the reference lacks sparse initializers");
  Graph graph{.opset = static_cast<int>(opset_of(model))};
  for (const onnx::NodeProto& node : proto.node()) graph.nodes.push_back(from_proto(node));
  name_runtime_operators(graph.nodes, graph.opset);
  for (const auto& entry : model.metadata_props()) {
    if (entry.key().starts_with(setting_prefix))
      graph.settings[entry.key().substr(setting_prefix.size())] = entry.value();
  }
  for (const onnx::TensorProto& constant : proto.initializer())
    graph.leaves[constant.name()] = from_proto(constant);
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (graph.leaves.contains(input.name())) continue;
    require_known_type(input, /*is_output=*/false);
    graph.inputs.push_back(input.name());
    std::vector<std::optional<std::string>> symbols;
    for (const auto& dimension : input.type().tensor_type().shape().dim())
      symbols.push_back(is_open(dimension) ? std::optional(dimension.dim_param()) : std::nullopt);
    if (std::ranges::any_of(symbols, [](const auto& symbol) { return symbol.has_value(); })) {
      graph.symbols[input.name()] = symbols;
    }
  }
  for (const onnx::ValueInfoProto& output : proto.output()) {
    require_known_type(output, /*is_output=*/true);
    graph.outputs.push_back(output.name());
  }
  return graph;
}

onnx::TensorProto to_proto(const Tensor& tensor, const std::string& name) {
  onnx::TensorProto proto;
  if (!name.empty()) proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.type));
  for (const std::int64_t size : tensor.data.sizes()) proto.add_dims(size);
  if (tensor.type == Type::string) {
    for (const std::string& text : strings_in(tensor)) proto.add_string_data(text);
  } else {
    proto.set_raw_data(to_bytes(tensor));
  }
  return proto;
}

onnx::NodeProto to_proto(const Node& node) {
  onnx::NodeProto proto;
  proto.set_op_type(bare_name(node.op));
  if (const std::string_view domain = domain_of(node.op); !domain.empty() && domain != runtime_domain)
    proto.set_domain(domain);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, attribute] : node.attributes) {
    const auto make = [&](const auto& value) { return onnx::MakeAttribute(name, as_onnx(value)); };
    *proto.add_attribute() = std::visit(make, attribute);
  }
  return proto;
}

onnx::TypeProto type_proto(const Tensor& tensor) {
  onnx::TypeProto proto;
  if (tensor.is_maps()) {
    onnx::TypeProto::Map& map = *proto.mutable_sequence_type()->mutable_elem_type()->mutable_map_type();
    map.set_key_type(static_cast<int>(tensor.items->front().type));
    map.mutable_value_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(tensor.type));
    return proto;
  }
  if (tensor.is_sequence()) {
    proto.mutable_sequence_type()->mutable_elem_type()->mutable_tensor_type()->set_elem_type(
        static_cast<int>(tensor.type));
    return proto;
  }
  proto.mutable_tensor_type()->set_elem_type(static_cast<int>(tensor.type));
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const std::int64_t size : tensor.data.sizes()) shape.add_dim()->set_dim_value(size);
  return proto;
}

std::string serialize(const Tensor& value, const std::string& name) {
  if (!value.is_sequence()) return to_proto(value, name).SerializeAsString();
  onnx::SequenceProto proto;
  proto.set_name(name);
  if (value.is_maps()) {
    store_maps(value.items->front(), value.items->back(), proto);
  } else {
    proto.set_elem_type(onnx::SequenceProto::TENSOR);
    for (const Tensor& item : *value.items) *proto.add_tensor_values() = to_proto(item, "");
  }
  return proto.SerializeAsString();
}

onnx::ModelProto to_proto(const Graph& graph, const Values& values) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version_for(graph.opset));
  model.set_producer_name("jostle");
  for (const auto& [key, value] : graph.settings) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(std::string(setting_prefix) + key);
    entry.set_value(value);
  }
  model.add_opset_import()->set_version(graph.opset);
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("case");
  write_nodes(graph, model);
  // ONNX cannot infer these types, and its older releases crash on an operand that has none.
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (domain_of(node.op).empty() || node.outlined || !values.contains(name) ||
          values.at(name).is_sequence() || contains(graph.outputs, name))
        continue;
      onnx::ValueInfoProto& info = *proto.add_value_info();
      info.set_name(name);
      info.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int>(values.at(name).type));
    }
  }
  for (const auto& [domain, version] : other_domains(graph)) {
    onnx::OperatorSetIdProto& imported = *model.add_opset_import();
    imported.set_domain(domain);
    imported.set_version(version);
    for (onnx::FunctionProto& function : *model.mutable_functions()) *function.add_opset_import() = imported;
  }
  for (const auto& [name, value] : graph.leaves) {
    if (graph.is_input(name)) continue;
    require(!value.is_sequence(), "an initializer cannot be a sequence");
    *proto.add_initializer() = to_proto(value, name);
  }
  for (const std::string& name : graph.inputs) {
    onnx::TensorShapeProto* shape = declare(*proto.add_input(), name, graph.leaves.at(name));
    const auto symbols = graph.symbols.find(name);
    if (shape == nullptr || symbols == graph.symbols.end() ||
        std::ssize(symbols->second) != shape->dim_size())
      continue;
    for (int axis = 0; axis < shape->dim_size(); ++axis) {
      const std::optional<std::string>& symbol = symbols->second[axis];
      if (symbol) shape->mutable_dim(axis)->Clear();
      if (symbol && !symbol->empty()) shape->mutable_dim(axis)->set_dim_param(*symbol);
    }
  }
  for (const std::string& name : graph.outputs) {
    if (const auto input = std::ranges::find(proto.input(), name, &onnx::ValueInfoProto::name);
        input != proto.input().end()) {
      *proto.add_output() = *input;
      continue;
    }
    onnx::TensorShapeProto* shape = declare(*proto.add_output(), name, values.at(name));
    if (shape == nullptr || graph.symbols.empty()) continue;
    for (auto& dimension : *shape->mutable_dim()) dimension.Clear();
  }
  return model;
}

int ir_version_for(int opset) {
  // The last opset of IR versions 4, 5, and so on. Below 4, every initializer must also be an input.
  constexpr std::array last_opsets{9, 10, 11, 14, 18, 20, 22, 23, 24, 27};
  return 4 + static_cast<int>(std::ranges::count_if(last_opsets, [&](int last) { return last < opset; }));
}

std::int64_t opset_of(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& imported : model.opset_import()) {
    if (is_default_domain(imported.domain())) return imported.version();
  }
  return 0;
}

std::vector<const onnx::ValueInfoProto*> fed_inputs_of(const onnx::GraphProto& graph) {
  std::set<std::string_view> weights;
  for (const onnx::TensorProto& each : graph.initializer()) weights.insert(each.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

void drop_defaults(onnx::GraphProto& graph, const Names& fed) {
  const auto is_overridden = [&](const onnx::TensorProto& each) {
    return contains(fed, each.name()) &&
           std::ranges::count(graph.input(), each.name(), &onnx::ValueInfoProto::name) > 0;
  };
  auto& weights = *graph.mutable_initializer();
  weights.erase(std::remove_if(weights.begin(), weights.end(), is_overridden), weights.end());
}

void edit_graphs(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& edit) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) edit_graphs(*attribute.mutable_g(), edit);
    }
  }
  edit(graph);
}

const onnx::TypeProto::Tensor& tensor_type_of(const onnx::TypeProto& type) {
  if (type.has_sequence_type()) return tensor_type_of(type.sequence_type().elem_type());
  return type.has_map_type() ? type.map_type().value_type().tensor_type() : type.tensor_type();
}

}  // namespace jostle
