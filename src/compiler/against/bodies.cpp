#include "compiler/against/bodies.hpp"

#include "compiler/against/evaluation.hpp"
#include "compiler/findings/listing.hpp"
#include "graph/schema.hpp"

namespace jostle::against {
namespace {

std::string digest_of(const Tensor& value) {
  std::string text = describe_type(value);
  for (const Tensor& part : value.parts()) text += fmt::format("#{}", stable_hash(to_bytes(settled(part))));
  return text;
}

std::string attribute_text(const Attribute& attribute) {
  const auto* value = std::get_if<Tensor>(&attribute);
  return value != nullptr ? digest_of(*value) : list_attribute(attribute);
}

/// Without names: its own values are numbered, and those from outside stand for their numbers.
std::string body_text(const Subgraph& body, int opset, const Values& values,
                      std::map<std::string, std::string> locals) {
  const std::size_t outer = locals.size();
  for (std::size_t i = 0; const std::string& name : body.local_names())
    locals[name] = fmt::format("%{}.{}", outer, i++);
  const auto texts_of = [&](const Names& names) {
    return map_to_vector(names, [&](const std::string& name) {
      return locals.contains(name) ? locals.at(name)
                                   : (values.contains(name) ? digest_of(values.at(name)) : name);
    });
  };
  std::string text;
  for (const Node& node : body.nodes) {
    text += fmt::format("{}({}){};", node.op, fmt::join(texts_of(node.inputs), ","),
                        describe_attributes(node, opset));
    for (const auto& [name, inner] : node.bodies())
      text += fmt::format("[{}]", body_text(*inner, opset, values, locals));
  }
  return text + fmt::to_string(fmt::join(texts_of(names_of(body.outputs)), ","));
}

/// The bodies of a model, at any depth, on one set of inputs.
class BodySurvey {
 public:
  BodySurvey(const Model& model, const Values& values, const char* side)
      : model_(model), values_(values), side_(side) {
    for (std::size_t i = 0; i < model.graph.nodes.size(); ++i) {
      if (model.graph.nodes[i].has_body() && !model.is_constant(model.graph.nodes[i]) &&
          !contains(model.gaps, i))
        follow(model.graph.nodes[i]);
    }
  }

  std::vector<BodyCoverage::Entry> entries;
  Names texts;

 private:
  void follow(Node node) {
    mark(node, {});
    for (const Node& each : path_through(std::move(node), model_.graph.opset, reader_of(values_))) {
      const auto* value =
          each.attributes.empty() ? nullptr : std::get_if<Tensor>(&each.attributes.begin()->second);
      if (value != nullptr && marks_.contains(value->data.const_data_ptr()))
        entries[marks_.at(value->data.const_data_ptr()).first].ran = true;
    }
  }

  /// No input can run a branch that a constant rules out.
  bool is_dead(const Node& node, const std::string& branch) const {
    if (node.op != "If" || !model_.constants.contains(node.inputs.at(0))) return false;
    return any_set(model_.constants.at(node.inputs[0]).as_real() != 0) != (branch == "then_branch");
  }

  /// Gives each body a Constant of its own, which is on the node's path if the body runs.
  void mark(Node& node, const std::map<std::string, std::string>& outer) {
    for (const auto& [name, body] : node.bodies()) {
      if (is_dead(node, name)) continue;
      const Tensor token = make_scalar(Type::int64, 0);
      marks_[token.data.const_data_ptr()] = {entries.size(), token};
      entries.push_back({fmt::format("the {} of the {} that computes '{}' in {}", name, node.op,
                                     node.outputs.front(), side_),
                         std::max(static_cast<int>(body->nodes.size()), 1)});
      texts.push_back(body_text(*body, model_.graph.opset, values_, outer));
      std::map<std::string, std::string> locals = outer;
      for (const std::string& each : body->local_names()) locals[each] = fmt::format("^{}", locals.size());
      Subgraph marked = *body;
      for (Node& inner : marked.nodes) mark(inner, locals);
      marked.nodes.push_back({"Constant", {}, {fmt::format("ran{}", spelled_suffix)}, {{"value", token}}});
      node.attributes[name] = std::make_shared<const Subgraph>(std::move(marked));
    }
  }

  const Model& model_;
  const Values& values_;
  const char* side_;
  /// By the storage of each Constant, its body's index in `entries`, and its value.
  std::map<const void*, std::pair<std::size_t, Tensor>> marks_;
};

}  // namespace

std::string describe_attributes(const Node& node, int opset) {
  const Schema* schema = find_schema(node.op, opset);
  std::string text;
  for (const auto& [name, attribute] : node.attributes) {
    if (std::holds_alternative<Body>(attribute)) continue;
    const std::string own = attribute_text(attribute);
    const std::optional<Attribute> usual =
        schema != nullptr && schema->attributes.contains(name) ? schema->attributes.at(name) : std::nullopt;
    if (!usual || attribute_text(*usual) != own) text += fmt::format(" {}={}", name, own);
  }
  return text;
}

void BodyCoverage::note(const Model& a, const Values& in_a, const Model& b, const Values& in_b) {
  const std::array surveys{BodySurvey(a, in_a, "A"), BodySurvey(b, in_b, "B")};
  for (std::size_t side = 0; side < surveys.size(); ++side) {
    const BodySurvey& own = surveys[side];
    if (entries_[side].empty()) entries_[side] = own.entries;
    for (std::size_t i = 0; i < own.entries.size(); ++i) {
      entries_[side][i].ran |= own.entries[i].ran;
      entries_[side][i].is_lone |= !contains(surveys[1 - side].texts, own.texts[i]);
    }
  }
}

std::vector<BodyCoverage::Entry> BodyCoverage::unjudged() const {
  for (std::vector<Entry> entries : entries_) {
    std::erase_if(entries, [](const Entry& each) { return each.ran || !each.is_lone; });
    if (!entries.empty()) return entries;
  }
  return {};
}

}  // namespace jostle::against
