#include "compiler/findings/occurrence.hpp"

#include "compiler/findings/listing.hpp"
#include "compiler/findings/trigger.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

/// Of the search around one node. A value with thousands of users must not make it endless.
constexpr std::int64_t most_steps = 20'000;

/// Only a pass can tell a constant from an input.
constexpr const char* constant_first = "constant first operand";

class SiteReader {
 public:
  SiteReader(std::vector<Outline::Site>& sites, int opset) : sites_(sites), opset_(opset) {}

  void read(const onnx::GraphProto& graph, bool is_body = false) {
    for (const auto* declarations : {&graph.input(), &graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *declarations)
        types_[info.name()] = tensor_type_of(info.type());
    }
    for (const onnx::TensorProto& constant : graph.initializer()) add_constant(constant.name(), constant);
    for (const onnx::ValueInfoProto& output : graph.output()) outputs_.insert(output.name());
    for (int index = 0; index < graph.node_size(); ++index) {
      const onnx::NodeProto& node = graph.node(index);
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) read(attribute.g(), /*is_body=*/true);
        if (node.op_type() == "Constant" && attribute.has_t() && node.output_size() > 0)
          add_constant(node.output(0), attribute.t());
      }
      // A body needs an Identity for each value that it merely hands on.
      if (node.op_type() != "Constant" && (!is_body || node.op_type() != "Identity")) add(node, index);
    }
  }

 private:
  void add_constant(const std::string& name, const onnx::TensorProto& constant) {
    constants_[name] = &constant;
    onnx::TypeProto::Tensor& type = types_[name] = {};
    type.set_elem_type(constant.data_type());
    type.mutable_shape();
    for (const std::int64_t size : constant.dims()) type.mutable_shape()->add_dim()->set_dim_value(size);
  }

  void add(const onnx::NodeProto& node, int index) {
    const std::string name =
        node.name().empty() ? fmt::format("{} (node {})", node.op_type(), index + 1) : node.name();
    const bool is_standard = is_default_domain(node.domain());
    Outline::Site site{one_line(name, 200),
                       {is_standard ? node.op_type() : node.domain() + "." + node.op_type()}};
    if (const Schema* schema = is_standard ? find_schema(node.op_type(), opset_) : nullptr) {
      for (int i = 0; i < node.input_size() && !schema->inputs.empty(); ++i)
        add_operand(node, i, *schema, site.traits, site.types);
      for (const onnx::AttributeProto& attribute : node.attribute())
        add_attribute(attribute, *schema, site.traits);
    }
    for (const std::string& operand : node.input()) {
      const auto source = producers_.find(operand);
      if (source == producers_.end()) continue;
      site.sources.insert(source->second);
      sites_[source->second].users.insert(sites_.size());
      if (outputs_.contains(operand)) sites_[source->second].traits.insert("inner output");
    }
    for (int i = 0; i < node.output_size(); ++i) {
      if (node.output(i).empty()) continue;
      producers_[node.output(i)] = sites_.size();
      if (i > 0) site.traits.insert(fmt::format("output {}", i));
    }
    sites_.push_back(std::move(site));
  }

  void add_operand(const onnx::NodeProto& node, int index, const Schema& schema,
                   std::set<std::string>& traits, std::set<std::string>& types) {
    const std::string& name = node.input(index);
    if (name.empty()) return;
    const Formal& formal = schema.input(index);
    const bool is_axes = is_axis(formal.name);
    if (formal.optional && !is_axes) traits.insert("input " + formal.name);
    if (is_axes && constants_.contains(name) && has_negative(*constants_.at(name)))
      traits.insert("negative axis");
    if (index == 0 && constants_.contains(name) && contains(std::array{"Div", "Pow", "Sub"}, schema.op))
      traits.insert(constant_first);
    const onnx::TypeProto::Tensor& type = types_[name];
    if (formal.name.ends_with("scale") && schema.op.ends_with("uantizeLinear") && type.shape().dim_size() > 0)
      traits.insert("scales");
    if (!contains(formal.types, Type::float32)) return;
    const auto is_zero = [](const auto& dimension) {
      return !is_open(dimension) && dimension.dim_value() == 0;
    };
    // Resize takes an empty tensor for an operand that is left out.
    if (formal.name != "roi" && formal.name != "scales" && std::ranges::any_of(type.shape().dim(), is_zero))
      traits.insert("empty");
    if (type.elem_type() != onnx::TensorProto::UNDEFINED)
      types.insert(lower_case(onnx::TensorProto::DataType_Name(type.elem_type())));
  }

  static bool has_negative(const onnx::TensorProto& constant) try {
    return constant.data_location() != onnx::TensorProto::EXTERNAL && any_set(from_proto(constant).data < 0);
  } catch (const NoAnswer&) {
    return false;
  }

  static void add_attribute(const onnx::AttributeProto& proto, const Schema& schema,
                            std::set<std::string>& traits) try {
    if (proto.has_g() || proto.has_t()) return;
    const std::string& name = proto.name();
    const Attribute value = from_proto(proto);
    if (!is_telling(name, value, schema)) return;
    if (is_axis(name)) {
      if (!std::holds_alternative<std::string>(value) && mentions(list_attribute(value), "-"))
        traits.insert("negative axis");
    } else if (name == "perm" && std::holds_alternative<Shape>(value)) {
      if (std::ranges::is_sorted(std::get<Shape>(value))) traits.insert("moves nothing");
    } else if (std::holds_alternative<std::string>(value) && name != "equation") {
      traits.insert(name + "=" + list_attribute(value));
    } else if (name != "epsilon") {
      traits.insert(name);
    }
  } catch (const NoAnswer&) {
    // No finding has such an attribute.
  }

  std::vector<Outline::Site>& sites_;
  int opset_;
  std::map<std::string, onnx::TypeProto::Tensor> types_;
  std::map<std::string, const onnx::TensorProto*> constants_;
  std::map<std::string, std::size_t> producers_;
  std::set<std::string> outputs_;
};

}  // namespace

Outline::Outline(const fs::path& model_file) {
  onnx::ModelProto model = read_outline(model_file);
  inline_and_infer(model);
  SiteReader(sites_, static_cast<int>(std::clamp<std::int64_t>(opset_of(model), min_opset, max_opset())))
      .read(model.graph());
}

void Outline::generalize(const Json& record) {
  const Json stand_ins = record.value("stand_ins", Json::object());
  for (Site& site : sites_) {
    if (record.value("pass", std::string()).empty()) site.traits.erase(constant_first);
    // The reducer ends at float32 if the type does not matter. One integer is much like another, unless it is
    // large.
    site.types.erase("float");
    if ((site.types.contains("int32") || site.types.contains("int64")) &&
        !mentions(record.value("signature", ""), "large values"))
      site.types.insert({"int32", "int64"});
    for (const Json& type : site.types.empty() ? Json::array() : record.value("types", Json::array())) {
      if (type.is_string()) site.types.insert(type == "float64" ? "double" : type.get<std::string>());
    }
    const Json others = stand_ins.is_object() ? stand_ins.value(site.operators.front(), Json()) : Json();
    if (others == "any") site.operators.clear();
    for (const Json& op : others.is_array() ? others : Json::array()) {
      if (op.is_string()) site.operators.push_back(op);
    }
  }
}

bool Outline::extend(const Outline& pattern, const std::vector<std::size_t>& order,
                     std::map<std::size_t, std::size_t>& chosen, std::int64_t& steps) const {
  const auto fits = [&](std::size_t wanted, std::size_t index) {
    const Site& need = pattern.sites_[wanted];
    const Site& site = sites_[index];
    return contains(need.operators, site.operators.front()) &&
           std::ranges::includes(site.traits, need.traits) &&
           (need.types.empty() || std::ranges::find_first_of(site.types, need.types) != site.types.end()) &&
           std::ranges::all_of(chosen, [&](const auto& pair) {
             const auto [other, its] = pair;
             return other == wanted ||
                    (its != index && (!need.sources.contains(other) || site.sources.contains(its)) &&
                     (!need.users.contains(other) || site.users.contains(its)));
           });
  };
  if (const std::size_t latest = order[chosen.size() - 1]; !fits(latest, chosen.at(latest))) return false;
  if (chosen.size() == order.size()) return true;
  const std::size_t next = order[chosen.size()];
  const auto succeeds = [&](std::size_t index) {
    chosen[next] = index;
    --steps;
    if (steps > 0 && extend(pattern, order, chosen, steps)) return true;
    chosen.erase(next);
    return false;
  };
  for (const auto& [other, its] : std::map(chosen)) {
    if (pattern.sites_[next].sources.contains(other)) return std::ranges::any_of(sites_[its].users, succeeds);
    if (pattern.sites_[next].users.contains(other)) return std::ranges::any_of(sites_[its].sources, succeeds);
  }
  if (order.size() == pattern.sites_.size())
    return std::ranges::any_of(std::views::iota(std::size_t{0}, sites_.size()), succeeds);
  // A node that does not matter joins it to the others, so it lies two steps from one of them.
  std::set<std::size_t> near;
  for (const auto& [other, its] : chosen) {
    for (const auto* first : {&sites_[its].sources, &sites_[its].users}) {
      for (const std::size_t between : *first) {
        near.insert(between);
        near.insert(sites_[between].sources.begin(), sites_[between].sources.end());
        near.insert(sites_[between].users.begin(), sites_[between].users.end());
      }
    }
  }
  return std::ranges::any_of(near, succeeds);
}

std::vector<Names> Outline::places_of(const Outline& pattern) const {
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < pattern.sites_.size(); ++index) {
    if (!pattern.sites_[index].operators.empty()) order.push_back(index);
  }
  // Each should be joined to an earlier one.
  for (auto next = order.begin(); next != order.end(); ++next) {
    const auto joined = std::find_if(next, order.end(), [&](std::size_t index) {
      const Site& site = pattern.sites_[index];
      return std::any_of(order.begin(), next, [&](std::size_t other) {
        return site.sources.contains(other) || site.users.contains(other);
      });
    });
    if (joined != order.end()) std::iter_swap(next, joined);
  }
  std::vector<Names> places;
  std::set<std::set<std::size_t>> seen;
  for (std::size_t start = 0; start < sites_.size() && !order.empty(); ++start) {
    std::map<std::size_t, std::size_t> chosen{{order.front(), start}};
    if (std::int64_t steps = most_steps; !extend(pattern, order, chosen, steps)) continue;
    if (const auto all = std::views::values(chosen); !seen.emplace(all.begin(), all.end()).second) continue;
    places.push_back(map_to_vector(chosen, [&](const auto& pair) { return sites_[pair.second].name; }));
  }
  return places;
}

}  // namespace jostle
