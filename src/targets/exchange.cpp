#include "targets/exchange.hpp"

#include "graph/proto.hpp"
#include "process/breakage.hpp"
#include "process/stack.hpp"
#include "targets/onnxruntime_messages.hpp"

namespace jostle {
namespace {

/// The time limit is for this many nodes, or these weights.
constexpr double usual_nodes = 60;
constexpr double usual_case_mb = 32;

Json describe_value(const Tensor& value, std::vector<std::string>& blobs) {
  if (!value.is_sequence()) {
    blobs.push_back(to_bytes(value));
    return {{"type", onnx_code(value.type)}, {"shape", value.shape()}};
  }
  Json items = Json::array();
  for (const Tensor& item : *value.items) items.push_back(describe_value(item, blobs));
  return {{"items", items}};
}

Tensor value_from(const Json& description, const std::vector<std::string>& blobs, std::size_t& next) {
  if (!description.contains("items"))
    return from_bytes(type_from_onnx(description.at("type")), description.at("shape"), blobs.at(next++));
  std::vector<Tensor> items;
  for (const Json& item : description.at("items")) items.push_back(value_from(item, blobs, next));
  // An empty sequence does not say what it would hold.
  const Type type = items.empty() ? Type::float32 : items.front().type;
  return make_sequence(type, std::move(items));
}

/// The lines in which a worker says why it failed.
Names complaints_in(const Reply& reply) {
  if (const auto* message = std::get_if<Message>(&reply))
    return split(message->header.value("error", "") + "\n" + message->header.value("causes", ""), "\n");
  // Only a process that gives up says why, and what it printed earlier may be a mere warning.
  const auto& death = std::get<Death>(reply);
  if (death.cause != Death::Cause::exit && !death.is_by(SIGABRT)) return {};
  Names lines = split(death.output, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("frame "); });
  const auto stage = std::find_if(lines.rbegin(), lines.rend(),
                                  [](const std::string& line) { return line.starts_with("stage "); });
  return {lines.rbegin(), lines.rbegin() + std::min<std::ptrdiff_t>(stage - lines.rbegin(), 3)};
}

}  // namespace

Message run_request(const std::string& model, const Graph& graph, const Mode& mode) {
  Message message{Json::object(), {model}};
  if (mode.fresh_byte) message.header["fresh_byte"] = *mode.fresh_byte;
  if (mode.traces_blocks) message.header["traced"] = true;
  if (mode.load_only) message.header["load_only"] = true;
  if (!mode.path.empty()) message.header["path"] = mode.path;
  Json& inputs = message.header["inputs"] = Json::array();
  for (const std::string& name : graph.inputs)
    inputs.push_back(describe_value(graph.leaves.at(name), message.blobs));
  if (graph.second_inputs.empty()) return message;
  message.header["runs"] = 2;
  const Values second = graph.second_run().leaves;
  for (const std::string& name : graph.inputs)
    inputs.push_back(describe_value(second.at(name), message.blobs));
  return message;
}

Reply ask_to_run(Worker& worker, const Message& request, const Graph& graph, const Mode& mode) {
  auto mb = static_cast<double>(mode.weight_bytes >> 20);
  for (const std::string& blob : request.blobs) mb += static_cast<double>(blob.size() >> 20);
  const double size =
      std::max({1.0, static_cast<double>(graph.nodes.size()) / usual_nodes, mb / usual_case_mb});
  // A compiler may hold the weights as a file, a graph, a folded graph and in its kernels' layout.
  const auto ask = [&] { return worker.ask(request, mode.patience * size, 6 * mb); };
  Reply reply = ask();
  // These come from outside, as when the machine runs out of memory, unless they come again.
  if (const auto* death = std::get_if<Death>(&reply);
      death != nullptr && (death->is_by(SIGKILL) || death->is_by(SIGTERM)))
    reply = ask();
  for (const std::string& line : complaints_in(reply)) {
    if (blames_machine(line)) throw SystemError("the target's environment is broken: {}", one_line(line));
  }
  return reply;
}

Outcome outcome_of(const Reply& reply, std::string (*plain)(std::string_view)) {
  if (const auto* death = std::get_if<Death>(&reply)) {
    if (death->cause == Death::Cause::time_limit) return {Outcome::Kind::timeout, {}, death->summary};
    return {Outcome::Kind::crash, {}, death->summary, crash_frames(death->output)};
  }
  const auto& [header, blobs] = std::get<Message>(reply);
  if (header.contains("error")) {
    const std::string message = plain(header.at("error").get<std::string>());
    const bool lacks = header.at("not_implemented") || admits_limitation(message);
    return {.kind = lacks ? Outcome::Kind::unsupported : Outcome::Kind::error,
            .message = message,
            .stage = header.value("stage", "")};
  }
  Outcome outcome;
  try {
    std::size_t next = 0;
    for (const Json& output : header.at("outputs"))
      outcome.outputs.push_back(value_from(output, blobs, next));
  } catch (const NoAnswer& error) {
    return {Outcome::Kind::error, {}, fmt::format("an output is malformed: {}", error.what())};
  }
  return outcome;
}

std::vector<std::uint32_t> blocks_of(Worker& worker, const Reply& reply) {
  const auto read = [](const Reply& answer) {
    const auto* message = std::get_if<Message>(&answer);
    return message != nullptr ? message->header.at("blocks").get<std::vector<std::uint32_t>>()
                              : std::vector<std::uint32_t>();
  };
  return std::holds_alternative<Death>(reply) ? read(worker.ask({Json::object()})) : read(reply);
}

Message plant_request(const BlockMap& map) {
  return {{{"breakpoints", map.offsets.size()}},
          {{reinterpret_cast<const char*>(map.offsets.data()), map.offsets.size() * sizeof(map.offsets[0])}}};
}

std::pair<Graph, std::string> trivial_case(const std::string& op, int opset) {
  const Tensor x{Type::float32, at::ones({1}, at::kDouble)};
  const Graph graph{opset, {{op, Names(op == "Add" ? 2 : 1, "x"), {"y"}}}, {"x"}, {"y"}, {{"x", x}}};
  return {graph, to_proto(graph, {{"y", x}}).SerializeAsString()};
}

}  // namespace jostle
