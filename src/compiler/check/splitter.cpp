#include "compiler/check/splitter.hpp"

#include <onnx/inliner/inliner.h>

#include "compiler/findings/failure.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"

namespace jostle {
namespace {

/// The reference holds each as 8 bytes, and keeps every value of a piece.
constexpr std::int64_t piece_weights = 1 << 25;
constexpr int piece_nodes = 64;
constexpr std::int64_t costly_elements = 1 << 21;
/// For what a piece's file holds beside its weights.
constexpr std::uintmax_t spare_bytes = 128 << 20;
/// Integers this few are sizes or axes, which many targets take only as constants.
constexpr std::int64_t most_parameters = 16;

std::optional<Trial> trial_of(onnx::ModelProto piece, const Graph& ports) {
  try {
    if (piece.functions_size() > 0) onnx::inliner::InlineLocalFunctions(piece, /*convert_version=*/true);
    piece.mutable_graph()->clear_output();
    Graph graph = from_proto(piece);
    piece.Clear();
    graph.outputs = ports.outputs;
    graph.leaves.insert(ports.leaves.begin(), ports.leaves.end());
    Interpreter run = run_reference(graph, /*may_split=*/true);
    return Trial(std::move(graph), max_elements, std::move(run));
  } catch (const NoAnswer&) {
    return std::nullopt;
  }
}

}  // namespace

int count_nodes(const onnx::GraphProto& graph, int begin, int end) {
  return static_cast<int>(
      std::count_if(graph.node().begin() + begin, graph.node().begin() + end,
                    [](const onnx::NodeProto& node) { return node.op_type() != "Constant"; }));
}

Splitter::Splitter(const onnx::ModelProto& outline, fs::path file, Values inputs, Target& target,
                   Targets peers, CheckProgress& progress)
    : outline_(outline),
      whole_(outline.graph()),
      file_(std::move(file)),
      known_(std::move(inputs)),
      target_(target),
      peers_(peers),
      progress_(progress) {
  for (const onnx::TensorProto& weights : whole_.initializer()) {
    if (!known_.contains(weights.name())) weights_[weights.name()] = &weights;
  }
  for (int index = 0; const onnx::NodeProto& node : whole_.node()) {
    if (node.op_type() == "Constant" && node.output_size() == 1) constants_[node.output(0)] = &node;
    for (const std::string& name : uses_of(node)) last_use_[name] = index;
    ++index;
  }
  for (const onnx::ValueInfoProto& output : whole_.output()) last_use_[output.name()] = whole_.node_size();
}

std::optional<Piece> Splitter::cut(int begin, int end) const {
  onnx::ModelProto proto;
  proto.set_ir_version(std::max<std::int64_t>(outline_.ir_version(), 4));
  *proto.mutable_opset_import() = outline_.opset_import();
  *proto.mutable_functions() = outline_.functions();
  *proto.mutable_metadata_props() = outline_.metadata_props();
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.set_name("piece");
  Piece piece;
  std::set<std::string> defined;
  std::uintmax_t bytes = 0;
  for (int index = begin; index < end; ++index) {
    const onnx::NodeProto& node = whole_.node(index);
    if (node.op_type() == "Constant") continue;
    for (const std::string& name : uses_of(node)) {
      if (!defined.insert(name).second) continue;
      if (constants_.contains(name)) {
        *graph.add_node() = *constants_.at(name);
      } else if (weights_.contains(name)) {
        bytes += bytes_of(*graph.add_initializer() = *weights_.at(name));
      } else if (const auto value = known_.find(name); value != known_.end()) {
        const auto declared = std::ranges::find(whole_.input(), name, &onnx::ValueInfoProto::name);
        const bool is_input = declared != whole_.input().end();
        if (!is_input && value->second.type == Type::int64 && !value->second.is_sequence() &&
            value->second.rank() < 2 && value->second.size() <= most_parameters) {
          *graph.add_initializer() = to_proto(value->second, name);
          continue;
        }
        onnx::ValueInfoProto& input = *graph.add_input();
        input.set_name(name);
        *input.mutable_type() = is_input ? declared->type() : type_proto(value->second);
        piece.graph.leaves[piece.graph.inputs.emplace_back(name)] = value->second;
      } else if (contains(node.input(), name)) {
        return std::nullopt;
      }
    }
    *graph.add_node() = node;
    for (const std::string& name : node.output()) {
      defined.insert(name);
      if (last_use_.contains(name) && last_use_.at(name) >= end)
        graph.add_output()->set_name(piece.graph.outputs.emplace_back(name));
    }
  }
  if (bytes > max_file_bytes - spare_bytes) return std::nullopt;
  if (piece.graph.outputs.empty()) return piece;
  load_weights(proto, file_);
  piece.is_quantized = has_quantized_nodes(graph);
  piece.random_outputs = random_outputs_of(proto);
  piece.trial = trial_of(proto, piece.graph);
  if (!piece.trial) piece.model = proto.SerializeAsString();
  return piece;
}

bool Splitter::learn(const std::optional<Piece>& piece) {
  if (!piece || piece->graph.outputs.empty()) return piece.has_value();
  std::optional<Values> outputs = piece->outputs(target_);
  if (!outputs) return false;
  for (auto& [name, value] : *outputs) {
    // Nothing could be judged after a node whose answer, right or wrong, is all NaN.
    if (!piece->trial && !value.is_sequence() && has_no_number(value))
      value = make_tensor(value.type, at::linspace(0.1, 1, value.size(), at::kDouble).reshape(value.shape()));
  }
  known_.merge(*outputs);
  return true;
}

std::optional<FailingPiece> Splitter::failure_of(int begin, int end) {
  std::optional<Piece> piece = cut(begin, end);
  if (!piece || piece->graph.outputs.empty()) return std::nullopt;
  Judgement judgement = piece->examine(target_, few_members);
  if (!judgement.failed()) return std::nullopt;
  return FailingPiece{begin, end, std::move(*piece), std::move(judgement)};
}

int Splitter::end_of_piece(int begin) const {
  const auto is_unknown = [&](const onnx::NodeProto& node) {
    return !is_default_domain(node.domain()) &&
           find_operator(qualified_name(node.domain(), node.op_type())) == nullptr &&
           std::ranges::count(outline_.functions(), node.domain(), &onnx::FunctionProto::domain) == 0;
  };
  if (is_unknown(whole_.node(begin))) return begin + 1;
  std::int64_t weights = 0;
  int end = begin;
  for (int nodes = 0; end < whole_.node_size() && nodes < piece_nodes && !is_unknown(whole_.node(end));
       ++end) {
    for (const std::string& name : uses_of(whole_.node(end)))
      weights += weights_.contains(name) ? c10::multiply_integers(weights_.at(name)->dims()) : 0;
    if (weights > piece_weights && end > begin) break;
    nodes += count_nodes(whole_, end, end + 1);
  }
  return end;
}

Judgement Splitter::ask_peers(Piece& piece) {
  Judgement verdict{Verdict::inconclusive};
  for (const auto& peer : peers_) {
    if (peer.get() == &target_ || !piece.random_outputs.empty() ||
        peer->build().fingerprint == target_.build().fingerprint)
      continue;
    const Outcome theirs = piece.run_plainly(*peer);
    if (theirs.kind != Outcome::Kind::ran) continue;
    const std::string source = "on " + peer->build().title();
    const Judgement own = compare_with(theirs.outputs, source, piece, target_);
    // With one on its side, it is the other that is wrong.
    if (own.verdict == Verdict::pass) {
      piece.answers.clear();
      return own;
    }
    if (!own.failed()) continue;
    verdict = own;
    verdict.detail += "; the reference cannot say which of the two is wrong";
    piece.answers = theirs.outputs;
    piece.source = source;
  }
  return verdict;
}

void Splitter::survey(int begin, int end, Survey& found) {
  std::erase_if(known_, [&](const auto& each) {
    return !last_use_.contains(each.first) || last_use_.at(each.first) < begin;
  });
  progress_.at_node("judging", begin, whole_.node_size());
  std::optional<Piece> piece = cut(begin, end);
  if (piece && piece->graph.outputs.empty()) return;
  const int nodes = count_nodes(whole_, begin, end);
  Judgement judgement{Verdict::inconclusive};
  const bool is_costly =
      piece && piece->trial && nodes > 1 && computed_elements(*piece->trial) > costly_elements;
  if (piece && (piece->trial || nodes == 1))
    judgement = piece->examine(target_, is_costly ? few_members : all_members);
  if (is_costly && judgement.failed()) {
    // The rest of the members cost less on the half that fails, if one does.
    Survey halves = found;
    survey(begin, (begin + end) / 2, halves);
    if (!halves.failing) survey((begin + end) / 2, end, halves);
    if (!halves.failing && piece) judgement = piece->examine(target_);
    if (halves.failing || !judgement.failed()) {
      found = std::move(halves);
      return;
    }
  }
  const bool asks_peers = piece && !piece->trial && nodes == 1 && judgement.verdict == Verdict::inconclusive;
  if (asks_peers) judgement = ask_peers(*piece);
  if (piece && judgement.failed()) {
    found.failing = {begin, end, std::move(*piece), std::move(judgement)};
    return;
  }
  // Noise adds up from node to node, so only a single node's is known to be the specification's own.
  if (nodes > 1 && (judgement.verdict != Verdict::pass || judgement.is_loose ||
                    (judgement.is_coarse && piece && !piece->is_quantized))) {
    piece.reset();
    survey(begin, (begin + end) / 2, found);
    if (!found.failing) survey((begin + end) / 2, end, found);
    return;
  }
  if (piece && piece->trial) found.elements += computed_elements(*piece->trial);
  if (judgement.verdict == Verdict::pass && asks_peers) {
    ++found.nodes_confirmed;
  } else if (judgement.verdict == Verdict::pass) {
    ++found.pieces;
    found.nodes_judged += nodes;
    found.loose_nodes += judgement.is_loose ? nodes : 0;
  }
  learn(piece);
}

Splitter::Survey Splitter::survey() {
  Survey found;
  for (int begin = 0, end = 0; begin < whole_.node_size() && !found.failing; begin = end)
    survey(begin, end = end_of_piece(begin), found);
  return found;
}

std::optional<FailingPiece> Splitter::first_failure(int begin, int end) {
  std::optional<FailingPiece> shortest;
  for (int passing = begin, failing = end + 1; passing + 1 < failing;) {
    const int middle = (passing + failing) / 2;
    progress_.at_node("seeking the first fault at", middle - 1, whole_.node_size());
    if (std::optional<FailingPiece> start = failure_of(begin, middle)) {
      shortest = std::move(start);
      failing = middle;
    } else {
      passing = middle;
    }
  }
  return shortest;
}

FailingPiece Splitter::trim(FailingPiece failing) {
  for (int length = 1; length < failing.end - failing.begin; length += (length + 2) / 3) {
    const int begin = failing.end - length;
    if (!learn(cut(failing.begin, begin))) continue;
    std::optional<FailingPiece> shorter = failure_of(begin, failing.end);
    if (shorter && same_failure(shorter->judgement, failing.judgement)) return std::move(*shorter);
  }
  return failing;
}

std::string Splitter::describe_last_node(const FailingPiece& failing) const {
  const onnx::NodeProto& node = whole_.node(failing.end - 1);
  const std::string name = node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  return fmt::format("node {} of {}, {} '{}'", failing.end, whole_.node_size(), one_line(node.op_type(), 60),
                     one_line(name, 100));
}

}  // namespace jostle
