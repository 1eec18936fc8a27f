#include "graph/case_file.hpp"

#include <fmt/ranges.h>
#include <onnx/inliner/inliner.h>

#include "base/random.hpp"
#include "base/text.hpp"
#include "graph/errors.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "graph/schema.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

constexpr const char* data_folder_name = "test_data_set_0";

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

/// The tensors of `kind`_0.pb, `kind`_1.pb and so on. Each goes to the value that it names if that accounts
/// for every file, and otherwise to the value in its position.
std::vector<std::pair<fs::path, Tensor>> read_tensors(const fs::path& folder, std::string_view kind,
                                                      const std::vector<std::string>& names) {
  std::vector<std::pair<fs::path, Tensor>> tensors;
  std::vector<std::string> stored_names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const fs::path file = tensor_file(folder, kind, i);
    if (!fs::exists(file))
      throw InputError("{}: missing, but the model has the {} '{}'", file.string(), kind, names[i]);
    const onnx::TensorProto proto = read_tensor(file);
    stored_names.push_back(proto.name());
    try {
      tensors.emplace_back(file, from_proto(proto));
    } catch (const NoAnswer& error) {
      throw InputError("{}: does not match the model: {}", file.string(), error.what());
    }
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

const onnx::TypeProto& declared_type(const onnx::ModelProto& model, const std::string& input) {
  return std::ranges::find(model.graph().input(), input, &onnx::ValueInfoProto::name)->type();
}

std::string describe_declared(const onnx::TypeProto& declared) {
  std::vector<std::string> sizes;
  for (const auto& dimension : declared.tensor_type().shape().dim()) {
    sizes.push_back(dimension.has_dim_value() ? std::to_string(dimension.dim_value())
                                              : dimension.dim_param());
    if (sizes.back().empty()) sizes.back() = "?";
  }
  return fmt::format("{}[{}]", type_from_onnx(declared.tensor_type().elem_type()), fmt::join(sizes, ", "));
}

void read_inputs(StoredCase& stored) {
  const auto tensors = read_tensors(stored.data_folder, "input", stored.graph.inputs);
  std::map<std::string, std::int64_t> symbol_sizes;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto& [file, value] = tensors[i];
    const std::string& name = stored.graph.inputs[i];
    const onnx::TypeProto& declared = declared_type(stored.inferred, name);
    if (!conforms(value, declared)) {
      throw InputError("{}: holds {}, but the model's input '{}' is {}", file.string(), describe_type(value),
                       name, describe_declared(declared));
    }
    for (int axis = 0; axis < declared.tensor_type().shape().dim_size(); ++axis) {
      const std::string& symbol = declared.tensor_type().shape().dim(axis).dim_param();
      if (symbol.empty() || symbol == "?" || symbol == "None") continue;
      const std::int64_t size = symbol_sizes.emplace(symbol, value.data.size(axis)).first->second;
      if (size != value.data.size(axis)) {
        throw InputError("{}: the model's dimension '{}' is {} here but {} elsewhere", file.string(), symbol,
                         value.data.size(axis), size);
      }
    }
    stored.graph.leaves[name] = value;
  }
}

/// Inputs that most models accept: a batch of one, ordinary floats, and integers that can index or divide.
void make_up_inputs(StoredCase& stored) {
  Random random(0);
  std::map<std::string, std::int64_t> symbol_sizes;
  for (const std::string& name : stored.graph.inputs) {
    const auto& declared = declared_type(stored.inferred, name).tensor_type();
    Shape shape;
    for (const auto& dimension : declared.shape().dim()) {
      std::int64_t size = shape.empty() ? 1 : 32;
      if (dimension.has_dim_value() && dimension.dim_value() >= 0) size = dimension.dim_value();
      if (!dimension.dim_param().empty())
        size = symbol_sizes.emplace(dimension.dim_param(), size).first->second;
      shape.push_back(size);
    }
    checked_size(shape);
    const Type type = type_from_onnx(declared.elem_type());
    const auto draw = [&](double) {
      if (is_float(type)) return random.normal();
      return static_cast<double>(type == Type::boolean ? random.between(0, 1) : random.between(1, 2));
    };
    stored.graph.leaves[name] = make_tensor(type, map_elements<double>(at::empty(shape, at::kDouble), draw));
  }
  stored.made_up_inputs = !stored.graph.inputs.empty();
}

/// An input may have an initializer as its default. Removes the defaults that the case's files override,
/// which they do by naming the input, or by there being a file for every input.
void drop_overridden_defaults(onnx::GraphProto& graph, const fs::path& folder) {
  const auto is_input = [&](const onnx::TensorProto& constant) {
    return std::ranges::count(graph.input(), constant.name(), &onnx::ValueInfoProto::name) > 0;
  };
  if (folder.empty() || std::ranges::none_of(graph.initializer(), is_input)) return;
  std::vector<std::string> names;
  while (fs::exists(tensor_file(folder, "input", names.size()))) {
    names.push_back(read_tensor(tensor_file(folder, "input", names.size())).name());
  }
  auto& constants = *graph.mutable_initializer();
  const auto is_overridden = [&](const onnx::TensorProto& constant) {
    return is_input(constant) &&
           (std::ssize(names) == graph.input_size() || contains(names, constant.name()));
  };
  constants.erase(std::remove_if(constants.begin(), constants.end(), is_overridden), constants.end());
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
  if (model.ir_version() > onnx::IR_VERSION)
    throw Unsupported("the reference lacks IR version {}", model.ir_version());
  if (opset_of(model) > max_opset()) throw Unsupported("the reference lacks opset {}", opset_of(model));
}

}  // namespace

StoredCase read_case(const fs::path& path) {
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  const fs::path file = is_folder ? entry_of(path, "model.onnx") : path;
  if (is_folder && !fs::exists(file, error))
    throw InputError("{}: not a case: it has no model.onnx", path.string());
  onnx::ModelProto model = read_model(file);
  require_known_versions(model);

  StoredCase stored{.data_folder = is_folder ? entry_of(path, data_folder_name) : fs::path()};
  drop_overridden_defaults(*model.mutable_graph(), stored.data_folder);
  stored.model = model.SerializeAsString();
  use_empty_domain_name(model);
  model = with_function_defaults(std::move(model));
  stored.inferred = validate(model);
  if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
  stored.graph = from_proto(model);
  if (is_folder && fs::exists(stored.data_folder, error)) {
    read_inputs(stored);
  } else {
    make_up_inputs(stored);
  }
  return stored;
}

std::vector<Tensor> read_recorded_outputs(const StoredCase& stored) {
  if (stored.data_folder.empty())
    throw InputError("a bare model has no recorded outputs; name a case folder");
  std::vector<Tensor> outputs;
  for (auto& [file, value] : read_tensors(stored.data_folder, "output", stored.graph.outputs)) {
    outputs.push_back(std::move(value));
  }
  return outputs;
}

Files case_files(const std::string& model, const Graph& graph, const Values& values) {
  Files files{{"model.onnx", model}};
  const auto add = [&](std::string_view kind, const std::vector<std::string>& names) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      files[fmt::format("{}/{}_{}.pb", data_folder_name, kind, i)] =
          to_proto(values.at(names[i]), names[i]).SerializeAsString();
    }
  };
  add("input", graph.inputs);
  add("output", graph.outputs);
  return files;
}

}  // namespace jostle
