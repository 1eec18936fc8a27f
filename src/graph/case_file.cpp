#include "graph/case_file.hpp"

#include <onnx/inliner/inliner.h>

#include <onnx/onnx-data.pb.h>
#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "graph/schema.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

constexpr std::array data_folder_names{"test_data_set_0", "test_data_set_1"};

/// The entry of `folder` with this name, in whatever letter case it was saved.
fs::path entry_of(const fs::path& folder, const std::string& name) {
  std::error_code error;
  if (fs::exists(folder / name, error)) return folder / name;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (lower_case(entry.path().filename().string()) == name) return entry.path();
  }
  return folder / name;
}

fs::path tensor_file(const fs::path& folder, std::string_view kind, std::size_t index) {
  return entry_of(folder, fmt::format("{}_{}.pb", kind, index));
}

const onnx::TypeProto& declared_type(const onnx::ModelProto& model, const std::string& name) {
  const auto input = std::ranges::find(model.graph().input(), name, &onnx::ValueInfoProto::name);
  if (input != model.graph().input().end()) return input->type();
  return std::ranges::find(model.graph().output(), name, &onnx::ValueInfoProto::name)->type();
}

/// The value in a file, and the name that it is stored under.
std::pair<Tensor, std::string> read_value(const fs::path& file, const onnx::TypeProto& declared) {
  try {
    if (!declared.has_sequence_type()) {
      const onnx::TensorProto proto = read_tensor(file);
      return {from_proto(proto), proto.name()};
    }
    const onnx::SequenceProto proto = read_sequence(file);
    return {from_proto(proto, type_from_onnx(tensor_type_of(declared).elem_type())), proto.name()};
  } catch (const NoAnswer& error) {
    throw InputError("{}: does not match the model: {}", file.string(), error.what());
  }
}

/// The values of `kind`_0.pb, `kind`_1.pb and so on. Each goes to the value that it names if that accounts
/// for every file, and otherwise to the value in its position.
std::vector<std::pair<fs::path, Tensor>> read_tensors(const onnx::ModelProto& model, const fs::path& folder,
                                                      std::string_view kind, const Names& names) {
  std::vector<std::pair<fs::path, Tensor>> tensors;
  Names stored_names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const fs::path file = tensor_file(folder, kind, i);
    if (!fs::exists(file))
      throw InputError("{}: missing, but the model has the {} '{}'", file.string(), kind, names[i]);
    auto [value, stored_name] = read_value(file, declared_type(model, names[i]));
    tensors.emplace_back(file, std::move(value));
    stored_names.push_back(std::move(stored_name));
  }
  if (const fs::path extra = tensor_file(folder, kind, names.size()); fs::exists(extra)) {
    throw InputError("{}: the model has only {}", extra.string(), counted(std::ssize(names), kind));
  }
  if (stored_names == names || !std::ranges::is_permutation(stored_names, names)) return tensors;
  auto by_name = tensors;
  for (std::size_t i = 0; i < names.size(); ++i) {
    by_name[i] = tensors[std::ranges::find(stored_names, names[i]) - stored_names.begin()];
  }
  return by_name;
}

Values read_inputs(const StoredCase& stored, const fs::path& folder) {
  Values inputs;
  for (auto& [file, value] : read_tensors(stored.inferred, folder, "input", stored.graph.inputs)) {
    const std::string& name = stored.graph.inputs[inputs.size()];
    inputs[name] = std::move(value);
    try {
      require_conforming_inputs(stored.inferred, inputs);
    } catch (const Invalid& error) {
      throw InputError("{}: {}", file.string(), error.what());
    }
  }
  return inputs;
}

/// A case's files override an input's default by naming the input, or by there being a file for every input.
void drop_overridden_defaults(onnx::GraphProto& graph, const fs::path& folder) {
  if (folder.empty() || std::ssize(fed_inputs_of(graph)) == graph.input_size()) return;
  Names fed;
  while (fs::exists(tensor_file(folder, "input", fed.size())))
    fed.push_back(read_tensor(tensor_file(folder, "input", fed.size())).name());
  if (std::ssize(fed) == graph.input_size())
    std::ranges::transform(graph.input(), fed.begin(), &onnx::ValueInfoProto::name);
  drop_defaults(graph, fed);
}

/// The checker knows the default domain only by its empty name.
void use_empty_domain_name(onnx::ModelProto& model) {
  for (onnx::OperatorSetIdProto& imported : *model.mutable_opset_import()) {
    if (imported.domain() == "ai.onnx") imported.clear_domain();
  }
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    if (node.domain() == "ai.onnx") node.clear_domain();
  }
}

void require_known_versions(const onnx::ModelProto& model) {
  if (opset_of(model) > max_opset()) throw Unsupported("the reference lacks opset {}", opset_of(model));
}

/// A case with its `model` and `data_folder` set, and the model parsed.
std::pair<StoredCase, onnx::ModelProto> open_case(const fs::path& path, onnx::ModelProto model) {
  require_known_versions(model);
  StoredCase stored;
  if (std::error_code error; fs::is_directory(path, error))
    stored.data_folder = entry_of(path, data_folder_names[0]);
  drop_overridden_defaults(*model.mutable_graph(), stored.data_folder);
  stored.model = model.SerializeAsString();
  return {std::move(stored), std::move(model)};
}

void bind_inputs(StoredCase& stored) {
  std::error_code error;
  if (!fs::exists(stored.data_folder, error)) {
    InputMaker maker;
    for (const std::string& name : stored.graph.inputs)
      stored.graph.leaves[name] = maker.make(declared_type(stored.inferred, name));
    stored.made_up_inputs = !stored.graph.inputs.empty();
    return;
  }
  stored.graph.leaves.merge(read_inputs(stored, stored.data_folder));
  if (const fs::path second = entry_of(stored.data_folder.parent_path(), data_folder_names[1]);
      fs::exists(second, error))
    stored.graph.second_inputs = read_inputs(stored, second);
}

}  // namespace

Tensor InputMaker::make(const onnx::TypeProto& declared) {
  const Type type = type_from_onnx(tensor_type_of(declared).elem_type());
  if (declared.has_sequence_type()) {
    const onnx::TypeProto& item = declared.sequence_type().elem_type();
    return make_sequence(type, {make(item), make(item)});
  }
  Shape shape;
  for (const auto& dimension : declared.tensor_type().shape().dim()) {
    std::int64_t size = shape.empty() ? 1 : 32;
    if (!is_open(dimension)) size = dimension.dim_value();
    if (!dimension.dim_param().empty())
      size = symbol_sizes_.emplace(dimension.dim_param(), size).first->second;
    shape.push_back(size);
  }
  checked_size(shape);
  const auto draw = [&] {
    if (is_float(type)) return random_.normal();
    return static_cast<double>(type == Type::boolean ? random_.between(0, 1) : random_.between(1, 2));
  };
  return make_tensor(type, generate_elements<double>(shape, draw));
}

fs::path model_file_of(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return path;
  fs::path file = entry_of(path, "model.onnx");
  if (!fs::exists(file, error)) throw InputError("{}: not a case: it has no model.onnx", path.string());
  return file;
}

void mark_with(const Versions& versions, onnx::ModelProto& model) {
  const auto mark = [&](auto& importer) {
    for (onnx::OperatorSetIdProto& imported : *importer.mutable_opset_import()) {
      if (is_default_domain(imported.domain()))
        imported.set_version(std::min<std::int64_t>(imported.version(), versions.opset));
    }
  };
  model.set_ir_version(versions.ir);
  mark(model);
  std::ranges::for_each(*model.mutable_functions(), mark);
}

StoredCase read_case(const fs::path& path) { return read_case(path, read_model(model_file_of(path))); }

StoredCase read_case(const fs::path& path, onnx::ModelProto whole) {
  auto [stored, model] = open_case(path, std::move(whole));
  use_empty_domain_name(model);
  model = with_function_defaults(std::move(model));
  stored.inferred = validate_exported(model);
  inline_functions(model);
  stored.graph = from_proto(model);
  bind_inputs(stored);
  return std::move(stored);
}

StoredCase read_case_inputs(const fs::path& path, onnx::ModelProto whole) {
  auto [stored, model] = open_case(path, std::move(whole));
  onnx::GraphProto ports;
  for (const onnx::ValueInfoProto* input : fed_inputs_of(model.graph())) *ports.add_input() = *input;
  *ports.mutable_output() = model.graph().output();
  model.mutable_graph()->Swap(&ports);
  stored.graph = from_proto(model);
  model.mutable_graph()->Swap(&ports);
  stored.inferred = std::move(model);
  bind_inputs(stored);
  return std::move(stored);
}

bool has_recorded_outputs(const StoredCase& stored) {
  std::error_code error;
  return !stored.data_folder.empty() && !stored.graph.outputs.empty() &&
         fs::exists(tensor_file(stored.data_folder, "output", stored.graph.outputs.size() - 1), error);
}

std::vector<Tensor> read_recorded_outputs(const StoredCase& stored) {
  if (stored.data_folder.empty())
    throw InputError("a bare model has no recorded outputs; name a case folder");
  std::vector<Tensor> outputs;
  for (std::size_t run = 0; run < (stored.graph.second_inputs.empty() ? 1 : 2); ++run) {
    const fs::path folder = entry_of(stored.data_folder.parent_path(), data_folder_names[run]);
    for (auto& [file, value] : read_tensors(stored.inferred, folder, "output", stored.graph.outputs))
      outputs.push_back(std::move(value));
  }
  return outputs;
}

Files case_files(const std::string& model, const Graph& graph, const std::vector<const Values*>& runs) {
  Files files{{"model.onnx", model}};
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const auto add = [&](std::string_view kind, const Names& names) {
      for (std::size_t i = 0; i < names.size(); ++i)
        files[fmt::format("{}/{}_{}.pb", data_folder_names.at(run), kind, i)] =
            serialize(runs[run]->at(names[i]), names[i]);
    };
    add("input", graph.inputs);
    add("output", graph.outputs);
  }
  return files;
}

Graph graph_of_files(const Files& files) {
  const auto parse = [&]<class Proto>(Proto proto, const std::string& name) {
    if (!files.contains(name) || !proto.ParseFromString(files.at(name)))
      throw Invalid("{} is missing or damaged", name);
    return proto;
  };
  onnx::ModelProto model = parse(onnx::ModelProto(), "model.onnx");
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model);
  Graph graph = from_proto(model);
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string file = fmt::format("{}/input_{}.pb", data_folder_names[0], i);
    const onnx::TypeProto& declared = declared_type(model, graph.inputs[i]);
    graph.leaves[graph.inputs[i]] = declared.has_sequence_type()
                                        ? from_proto(parse(onnx::SequenceProto(), file),
                                                     type_from_onnx(tensor_type_of(declared).elem_type()))
                                        : from_proto(parse(onnx::TensorProto(), file));
  }
  return graph;
}

}  // namespace jostle
