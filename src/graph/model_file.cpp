#include "graph/model_file.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <charconv>
#include <fstream>

#include <onnx/onnx-data.pb.h>
#include "base/reads.hpp"
#include "graph/errors.hpp"
#include "graph/node_order.hpp"

namespace jostle {
namespace {

using google::protobuf::io::CodedInputStream;

std::string read_protobuf_file(const fs::path& path) {
  std::string bytes = read_file(path);
  if (bytes.empty()) throw InputError("{}: the file is empty", path.string());
  if (bytes.starts_with("version https://git-lfs")) {
    throw InputError("{}: a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  }
  return bytes;
}

enum class Field : std::uint8_t { model, function, graph, node, attribute, other };

/// What field `number` of a `parent` holds, along the paths that lead to subgraphs.
Field part_in(Field parent, std::uint32_t number) {
  if (parent == Field::model && number == onnx::ModelProto::kGraphFieldNumber) return Field::graph;
  if (parent == Field::model && number == onnx::ModelProto::kFunctionsFieldNumber) return Field::function;
  if (parent == Field::function && number == onnx::FunctionProto::kNodeFieldNumber) return Field::node;
  if (parent == Field::graph && number == onnx::GraphProto::kNodeFieldNumber) return Field::node;
  if (parent == Field::node && number == onnx::NodeProto::kAttributeFieldNumber) return Field::attribute;
  const bool holds_graph =
      number == onnx::AttributeProto::kGFieldNumber || number == onnx::AttributeProto::kGraphsFieldNumber;
  return parent == Field::attribute && holds_graph ? Field::graph : Field::other;
}

/// Protobuf says only that parsing failed. This walk of the wire format finds the causes worth naming.
void check_structure(std::string_view bytes, Field part, int depth, const fs::path& path) {
  if (depth > max_subgraph_depth) {
    throw InputError("{}: subgraphs are nested deeper than the limit of {}", path.string(),
                     max_subgraph_depth);
  }
  CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
  for (std::uint32_t tag = stream.ReadTag(); tag != 0; tag = stream.ReadTag()) {
    const std::uint32_t wire_type = tag & 7;
    std::uint64_t number = 0;
    if (wire_type == 5 && stream.Skip(4)) continue;  // a float
    if ((wire_type != 0 && wire_type != 2) || !stream.ReadVarint64(&number)) return;
    if (wire_type == 0) continue;
    const Field inner = part_in(part, tag >> 3);
    const std::string_view rest = bytes.substr(stream.CurrentPosition());
    if (number > rest.size()) {
      if (part != Field::model || inner != Field::graph) return;
      throw InputError("{}: the model is truncated: {} bytes of its graph are missing", path.string(),
                       number - rest.size());
    }
    const bool nested = part == Field::attribute;
    if (inner != Field::other) check_structure(rest.substr(0, number), inner, depth + (nested ? 1 : 0), path);
    if (!stream.Skip(static_cast<int>(number))) return;
  }
}

/// Brings external data into the model and holds every shape to the limits.
class Loader {
 public:
  /// Unless it `reads`, it only checks that the external data is there.
  explicit Loader(fs::path path, std::int64_t element_limit = max_elements, bool reads = true)
      : path_(std::move(path)), element_limit_(element_limit), reads_(reads) {}

  void load(onnx::ModelProto& model) {
    load(*model.mutable_graph());
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      for (onnx::NodeProto& node : *function.mutable_node()) load(node);
    }
  }

  void load(onnx::TensorProto& tensor) {
    check_size(tensor.name(), {tensor.dims().begin(), tensor.dims().end()});
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    std::string bytes = read_external(entries);
    if (!reads_) return;
    tensor.set_raw_data(std::move(bytes));
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  void load(onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) load(*attribute.mutable_t());
      if (attribute.has_g()) load(*attribute.mutable_g());
      for (onnx::TensorProto& tensor : *attribute.mutable_tensors()) load(tensor);
      for (onnx::GraphProto& graph : *attribute.mutable_graphs()) load(graph);
    }
  }

  void load(onnx::GraphProto& graph) {
    for (const auto* declarations : {&graph.input(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *declarations) {
        Shape shape;
        for (const auto& dimension : info.type().tensor_type().shape().dim())
          shape.push_back(dimension.dim_value());
        check_size(info.name(), shape);
      }
    }
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) load(tensor);
    for (onnx::NodeProto& node : *graph.mutable_node()) load(node);
  }

 private:
  void check_size(const std::string& name, Shape shape) const {
    for (std::int64_t& size : shape) size = std::max<std::int64_t>(size, 0);
    try {
      checked_size(shape, element_limit_);
    } catch (const TooLarge& error) {
      throw InputError("{}: '{}': {}", path_.string(), name, error.what());
    }
  }

  std::uintmax_t number(const std::string& text) const {
    std::uintmax_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw InputError("{}: '{}' is no offset or length of external data", path_.string(), text);
    }
    return value;
  }

  std::string read_external(std::map<std::string, std::string>& entries) {
    const std::string& location = entries["location"];
    const auto refusal = [&](std::string_view cause) {
      return InputError("{}: external data '{}' {}", path_.string(), location, cause);
    };
    // Links are followed before the test, so that none leads out of the folder.
    const fs::path folder = fs::canonical(fs::absolute(path_).parent_path());
    std::error_code error;
    const fs::path file = fs::weakly_canonical(folder / location, error);
    if (fs::path(location).is_absolute() || (!error && *file.lexically_relative(folder).begin() == "..")) {
      throw refusal("is outside the model's folder");
    }
    if (!fs::is_regular_file(file, error)) throw refusal("is missing");

    note_read(file);
    std::ifstream stream(file, std::ios::binary);
    std::string start(23, '\0');
    if (stream.read(start.data(), std::ssize(start)) && start == "version https://git-lfs") {
      throw refusal("is a Git LFS pointer, not the data; run `git lfs pull`");
    }
    const std::uintmax_t size = fs::file_size(file);
    const std::uintmax_t offset = entries.contains("offset") ? number(entries["offset"]) : 0;
    const std::uintmax_t length = entries.contains("length") ? number(entries["length"]) : size - offset;
    if (offset > size || length > size - offset) throw refusal("is truncated");
    if (!reads_) return {};
    external_bytes_ += length;
    if (external_bytes_ > max_file_bytes) throw refusal("takes the model past the limit of 2 GB");
    std::string bytes(length, '\0');
    stream.clear();
    stream.seekg(static_cast<std::streamoff>(offset));
    if (!stream.read(bytes.data(), std::ssize(bytes))) throw refusal("cannot be read");
    return bytes;
  }

  fs::path path_;
  std::int64_t element_limit_;
  bool reads_;
  std::uintmax_t external_bytes_ = 0;
};

constexpr std::int64_t max_weight_elements = std::int64_t{1} << 40;

onnx::ModelProto parse_model(const fs::path& path) {
  const std::string bytes = read_protobuf_file(path);
  check_structure(bytes, Field::model, 0, path);
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph() || model.ir_version() == 0) {
    throw InputError("{}: not an ONNX model, or a truncated one", path.string());
  }
  // The opsets follow the graph in the file, so a cut between the two still parses.
  if (model.ir_version() >= 3 && model.opset_import().empty()) {
    throw InputError("{}: the model imports no opset, so it is truncated or incomplete", path.string());
  }
  sort_nodes(*model.mutable_graph());
  return model;
}

}  // namespace

onnx::ModelProto read_model(const fs::path& path, std::int64_t element_limit) {
  onnx::ModelProto model = parse_model(path);
  Loader(path, element_limit).load(model);
  return model;
}

onnx::ModelProto read_outline(const fs::path& path) {
  onnx::ModelProto model = parse_model(path);
  Loader(path, max_weight_elements, /*reads=*/false).load(model);
  return model;
}

void load_weights(onnx::ModelProto& part, const fs::path& path) {
  Loader(path, max_weight_elements).load(part);
}

std::uintmax_t bytes_of(const onnx::TensorProto& tensor) {
  std::int64_t elements = 1;
  for (const std::int64_t size : tensor.dims()) elements *= std::max<std::int64_t>(size, 0);
  try {
    return packed_size(type_from_onnx(tensor.data_type()), elements);
  } catch (const NoAnswer&) {
    return elements;
  }
}

onnx::TensorProto read_tensor(const fs::path& path) {
  onnx::TensorProto tensor;
  if (!tensor.ParseFromString(read_protobuf_file(path)) || !tensor.has_data_type()) {
    throw InputError("{}: not an ONNX tensor, or a truncated one", path.string());
  }
  Loader(path).load(tensor);
  return tensor;
}

onnx::SequenceProto read_sequence(const fs::path& path) {
  onnx::SequenceProto sequence;
  const bool parsed = sequence.ParseFromString(read_protobuf_file(path));
  if (!parsed || (sequence.elem_type() != onnx::SequenceProto::TENSOR &&
                  sequence.elem_type() != onnx::SequenceProto::MAP))
    throw InputError("{}: not an ONNX sequence of tensors or maps, or a truncated one", path.string());
  for (onnx::TensorProto& item : *sequence.mutable_tensor_values()) Loader(path).load(item);
  return sequence;
}

}  // namespace jostle
