#include "compiler/against/reduction.hpp"

#include "compiler/findings/listing.hpp"
#include "graph/case_file.hpp"
#include "graph/errors.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle::against {
namespace {

struct GraphPair {
  Graph a;
  Graph b;
};

/// The same value in both.
struct SharedValue {
  std::string in_a;
  std::string in_b;
};

/// The nodes of the model's file that compute `end` from the values that are `given`, and their weights.
Graph piece_of(const Model& model, const std::string& end,
               const std::function<bool(const std::string&)>& given) {
  Graph piece{.opset = model.source.opset, .outputs = {end}};
  for (const std::size_t index : nodes_between(model.source.nodes, {end}, given))
    piece.nodes.push_back(model.source.nodes[index]);
  return piece;
}

/// The names that its nodes read and do not compute.
Names free_names(const Graph& piece) {
  Names names;
  for (const Node& node : piece.nodes) {
    for (const std::string& name : node.uses()) {
      if (piece.producer(name) == nullptr && !contains(names, name)) names.push_back(name);
    }
  }
  return names;
}

void rename_in(Graph& piece, const std::string& from, const std::string& to) {
  for (Node& node : piece.nodes)
    rename_values(node, [&](std::string& name) { name = name == from ? to : name; });
}

class PairCutter {
 public:
  PairCutter(const Comparison& whole, const Fault& fault)
      : a_(whole.a), b_(whole.b), whole_(whole), walk_(whole.walk()), fault_(fault) {
    note_types(a_, types_in_a_);
    note_types(b_, types_in_b_);
  }

  /// The values that both have from the culprit on, at which a piece may end.
  std::vector<SharedValue> ends() const {
    const Likes likes = whole_.likes();
    std::vector<SharedValue> found;
    std::set<std::string> reached{fault_.culprit};
    for (const Node& node : b_.graph.nodes) {
      const auto is_reached = [&](const std::string& name) { return reached.contains(name); };
      if (std::ranges::any_of(node.uses(), is_reached))
        reached.insert(node.outputs.begin(), node.outputs.end());
      for (const std::string& name : node.outputs) {
        if (!is_reached(name) || !likes.contains(name) || a_.source.producer(likes.at(name)) == nullptr ||
            (b_.source.producer(name) == nullptr && quantizer_of(name) == nullptr))
          continue;
        // Of several values that are like one of A, the earlier may still lack a bias or a folded Relu.
        const SharedValue end{likes.at(name), name};
        const auto same = std::ranges::find(found, end.in_a, &SharedValue::in_a);
        if (same == found.end()) {
          found.push_back(end);
        } else if (!are_twins(*same) && (error_at(end) < error_at(*same) || name == end.in_a)) {
          *same = end;
        }
      }
    }
    return found;
  }

  /// From the pairs that come `lead` nodes or more before the culprit.
  GraphPair cut(const SharedValue& end, std::int64_t lead) const {
    const std::string& culprit = fault_.culprit;
    std::int64_t start = b_.position(culprit);
    if (b_.constants.contains(culprit)) start = b_.position(end.in_b);
    start -= lead;
    // The pair that gives a value of B's file, which may be the integers that a spelled quantiser makes of
    // it.
    const auto source_of = [&](const std::string& name) -> std::string {
      const Node* node = b_.producer(name);
      const std::string real =
          node != nullptr && quantizes(*node) && is_spelled(node->inputs[0]) ? node->inputs[0] : name;
      const bool is_early = b_.position(real) < start || b_.graph.is_input(real);
      return is_early && is_shared(real) ? real : "";
    };
    const Node* last = quantizer_of(end.in_b);
    Graph copy = piece_of(b_, last != nullptr ? last->outputs[0] : end.in_b,
                          [&](const std::string& name) { return !source_of(name).empty(); });
    if (last != nullptr)
      copy.nodes.push_back(
          {"DequantizeLinear", {last->outputs[0], last->inputs[1], last->inputs[2]}, {end.in_b}});
    std::vector<SharedValue> starts;
    for (const std::string& name : free_names(copy)) {
      const std::string real = source_of(name);
      if (real.empty()) continue;
      if (real != name) copy.nodes.insert(copy.nodes.begin(), *b_.producer(name));
      starts.push_back({walk_.pairs.at(real).original, real});
    }
    Graph original =
        piece_of(a_, end.in_a, [&](const std::string& name) { return is_start_in_a(name, starts, start); });
    for (const std::string& name : free_names(original)) {
      if (a_.constants.contains(name)) continue;
      // Where A has a value under several names, B's pair may have another.
      const auto same = std::ranges::find_if(
          starts, [&](const SharedValue& each) { return are_equal_in_a(each.in_a, name); });
      if (same != starts.end()) rename_in(original, name, same->in_a);
    }
    return join(std::move(original), std::move(copy), starts, end);
  }

 private:
  static bool is_spelled(const std::string& name) { return written_name(name) != name; }

  bool are_twins(const SharedValue& shared) const {
    return shared.in_a == shared.in_b && a_.producer(shared.in_a)->op == b_.producer(shared.in_b)->op;
  }

  double error_at(const SharedValue& shared) const {
    const Tensor& want = whole_.original().values.at(shared.in_a);
    const auto got = walk_.run.values.find(shared.in_b);
    const bool is_comparable = got != walk_.run.values.end() && is_float(want.type) &&
                               is_float(got->second.type) && want.size() == got->second.size();
    return is_comparable ? Yardstick(want).of(got->second).rms : std::numeric_limits<double>::infinity();
  }

  /// Whether a piece may start from this value of B.
  bool is_shared(const std::string& name) const {
    const auto paired = walk_.pairs.find(name);
    if (paired == walk_.pairs.end() || is_spelled(paired->second.original)) return false;
    // Reshaping an input would take a wrong shape for granted.
    return fault_.cause != Fault::Cause::form ||
           walk_.run.values.at(name).shape() == whole_.original().values.at(paired->second.original).shape();
  }

  void note_types(const Model& model, std::map<std::string, Type>& types) const {
    for (const std::string& name : model.graph.inputs) types[name] = model.graph.leaves.at(name).type;
    try {
      run_as_it_is(model, whole_.inputs(), [&](const Node&, const Values& results) {
        for (const auto& [name, value] : results) types[name] = value.type;
      });
    } catch (const NoAnswer&) {
      // The values before the failure are all that a piece can start from.
    }
  }

  /// The QuantizeLinear that was spelled for a node, if this is what it quantises.
  const Node* quantizer_of(const std::string& name) const {
    const std::vector<const Node*>& readers = b_.consumers(name);
    return is_spelled(name) && readers.size() == 1 && quantizes(*readers[0]) ? readers[0] : nullptr;
  }

  bool are_equal_in_a(const std::string& one, const std::string& other) const {
    const Values& values = whole_.original().values;
    return one == other ||
           (values.contains(one) && values.contains(other) && types_in_a_.at(one) == types_in_a_.at(other) &&
            values.at(one).data.equal(values.at(other).data));
  }

  /// A's piece starts at B's starts, and at what B had before them if it needs more.
  bool is_start_in_a(const std::string& name, const std::vector<SharedValue>& starts,
                     std::int64_t start) const {
    if (a_.constants.contains(name) || !whole_.original().values.contains(name)) return false;
    if (std::ranges::any_of(starts, [&](const SharedValue& each) { return each.in_a == name; })) return true;
    const auto is_later = [&](const SharedValue& each) { return a_.position(each.in_a) > a_.position(name); };
    return std::ranges::all_of(starts, is_later) && std::ranges::any_of(walk_.pairs, [&](const auto& each) {
             return each.second.original == name && b_.position(each.first) < start;
           });
  }

  /// Gives both pieces A's names for their inputs and their output.
  GraphPair join(Graph original, Graph copy, const std::vector<SharedValue>& starts,
                 const SharedValue& end) const {
    Names ports = free_names(original);
    std::erase_if(ports, [&](const std::string& name) { return a_.constants.contains(name); });
    for (const SharedValue& each : starts) {
      if (!contains(ports, each.in_a)) ports.push_back(each.in_a);
    }
    const auto own_name = [&](const std::string& name) {
      return contains(ports, name) || name == end.in_a || is_spelled(name) ? written_name(name) + "/copy"
                                                                           : name;
    };
    for (Node& node : copy.nodes) rename_values(node, [&](std::string& name) { name = own_name(name); });
    rename_in(copy, own_name(end.in_b), end.in_a);
    copy.outputs = {end.in_a};
    for (const std::string& name : ports) {
      const Tensor& value = whole_.original().values.at(name);
      original.leaves[name] = copy.leaves[name] =
          value.is_sequence() ? value : make_tensor(types_in_a_.at(name), settled(value).data);
    }
    original.inputs = copy.inputs = ports;
    for (const auto& [in_a, in_b] : starts) {
      const Tensor& value = copy.leaves.at(in_a);
      std::string given = in_a;
      const auto adapt = [&](Node node) {
        node.outputs = {given = fmt::format("{}/{}", own_name(in_b), node.op)};
        copy.nodes.insert(
            std::ranges::find_if(copy.nodes,
                                 [&](const Node& each) { return contains(each.uses(), own_name(in_b)); }),
            std::move(node));
      };
      if (types_in_b_.at(in_b) != value.type)
        adapt({"Cast", {given}, {}, {{"to", onnx_code(types_in_b_.at(in_b))}}});
      if (const Shape shape = walk_.run.values.at(in_b).shape(); shape != value.shape()) {
        copy.leaves[in_b + "/shape"] = {Type::int64, integer_list(shape)};
        adapt({"Reshape", {given, in_b + "/shape"}});
      }
      rename_in(copy, own_name(in_b), given);
    }
    for (auto [piece, model] : {std::pair(&original, &a_), std::pair(&copy, &b_)}) {
      for (const std::string& name : free_names(*piece)) {
        if (!piece->leaves.contains(name)) piece->leaves[name] = reader_of(model->source.leaves)(name);
      }
    }
    return {std::move(original), std::move(copy)};
  }

  const Model& a_;
  const Model& b_;
  const Comparison& whole_;
  const Walk& walk_;
  const Fault& fault_;
  std::map<std::string, Type> types_in_a_;
  std::map<std::string, Type> types_in_b_;
};

/// The model's file and its listing. Throws Invalid if it `must_run` and is no valid model.
std::pair<std::string, std::string> write_model(const Model& model, const Values& inputs, Values& values,
                                                bool must_run) {
  Graph graph = model.source;
  for (const std::string& name : graph.inputs) {
    const Tensor& given = inputs.at(name);
    graph.leaves[name] = given.is_sequence() ? given : make_tensor(graph.leaves.at(name).type, given.data);
  }
  graph.symbols.clear();
  Values all = graph.leaves;
  all.insert(model.constants.begin(), model.constants.end());
  try {
    values = run_as_it_is(model, inputs, [&](const Node&, const Values& results) {
      all.insert(results.begin(), results.end());
    });
  } catch (const Invalid&) {
    if (must_run) throw;
  }
  for (const std::string& name : graph.outputs) all.emplace(name, values.at(name));
  values.insert(graph.leaves.begin(), graph.leaves.end());
  const onnx::ModelProto proto = to_proto(graph, all);
  if (must_run) validate_exported(proto);
  std::string listing;
  for (const Node& node : graph.nodes) {
    Names attributes;
    for (const auto& [name, attribute] : node.attributes) {
      if (!std::holds_alternative<Body>(attribute))
        attributes.push_back(fmt::format(", {}={}", name, list_attribute(attribute)));
    }
    listing += one_line(fmt::format("{} = {}({}{})", fmt::join(node.outputs, ", "), node.op,
                                    fmt::join(node.inputs, ", "), fmt::join(attributes, ""))) +
               "\n";
  }
  return {proto.SerializeAsString(), listing};
}

message::ReducedPair write_pair(const Comparison& comparison, bool must_run) {
  const message::PairVerdict verdict = comparison.verdict("");
  message::ReducedPair reduced{.verdict = verdict.verdict,
                               .first = verdict.first,
                               .nodes = comparison.a.source.size() + comparison.b.source.size()};
  Values values;
  std::string model;
  std::tie(model, reduced.listing) =
      write_model(comparison.a, comparison.inputs(), values, /*must_run=*/true);
  reduced.files = case_files(model, comparison.a.source, {&values});
  // If B does not run, it declares A's outputs.
  std::tie(reduced.files[message::against_file], reduced.against_listing) =
      write_model(comparison.b, comparison.inputs(), values, must_run);
  return reduced;
}

/// Nothing unless the pieces fail as the whole does.
std::optional<message::ReducedPair> try_pieces(const PairCutter& cutter, const SharedValue& end,
                                               std::int64_t lead, const Fault& fault) try {
  GraphPair pieces = cutter.cut(end, lead);
  Values inputs;
  for (const std::string& name : pieces.a.inputs) inputs[name] = pieces.a.leaves.at(name);
  const Model a(std::move(pieces.a));
  const Model b(std::move(pieces.b));
  Comparison comparison(a, b);
  comparison.run_original(inputs);
  comparison.judge_copy();
  comparison.conclude(/*is_made_up=*/false);
  const std::optional<Fault>& seen = comparison.fault();
  // A changed weight may depart in a piece, although the whole absorbs that.
  const auto kind_of = [](const Fault& each) {
    return each.cause == Fault::Cause::weight ? Fault::Cause::value : each.cause;
  };
  if (!seen || kind_of(*seen) != kind_of(fault)) return {};
  return write_pair(comparison, /*must_run=*/seen->verdict != Verdict::error);
} catch (const NoAnswer&) {
  return {};
}

}  // namespace

message::ReducedPair reduce_pair(const Comparison& comparison, const Fault& fault) {
  const PairCutter cutter(comparison, fault);
  const std::vector<SharedValue> ends = cutter.ends();
  std::optional<message::ReducedPair> reduced;
  // A wrong scale shows only among its neighbours.
  for (const auto& [skipped, lead] :
       {std::pair{0, 0}, {1, 0}, {0, 4}, {2, 4}, {4, 12}, {8, 24}, {16, 48}, {32, 96}}) {
    if (reduced || ends.empty()) break;
    reduced = try_pieces(cutter, ends[std::min<std::size_t>(skipped, ends.size() - 1)], lead, fault);
  }
  if (!reduced) reduced = write_pair(comparison, /*must_run=*/false);
  reduced->nodes_before = comparison.a.source.size() + comparison.b.source.size();
  return *reduced;
}

}  // namespace jostle::against
