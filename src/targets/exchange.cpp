#include "targets/exchange.hpp"

#include "graph/proto.hpp"
#include "process/machine_faults.hpp"
#include "process/stack.hpp"

namespace jostle {
namespace {

/// The time limit is for this many nodes, or these weights.
constexpr double usual_nodes = 60;
constexpr double usual_case_mb = 32;

wire::Value to_wire(const Tensor& tensor, std::vector<std::string>& blobs) {
  if (!tensor.is_sequence()) {
    blobs.push_back(to_bytes(tensor));
    return {onnx_code(tensor.type), tensor.shape()};
  }
  wire::Value sequence{.is_sequence = true};
  for (const Tensor& item : *tensor.items) sequence.items.push_back(to_wire(item, blobs));
  return sequence;
}

Tensor from_wire(const wire::Value& value, const std::vector<std::string>& blobs, std::size_t& next) {
  if (!value.is_sequence) return from_bytes(type_from_onnx(value.type), value.shape, blobs.at(next++));
  if (!value.items.empty() && value.items.front().is_sequence) {
    return make_maps(map_to_vector(value.items, [&](const wire::Value& map) {
      require(map.items.size() == 2, "a map has keys and values");
      return std::pair{from_wire(map.items[0], blobs, next), from_wire(map.items[1], blobs, next)};
    }));
  }
  std::vector<Tensor> items;
  items.reserve(value.items.size());
  for (const wire::Value& item : value.items) items.push_back(from_wire(item, blobs, next));
  // An empty sequence does not say what it would hold.
  const Type type = items.empty() ? Type::float32 : items.front().type;
  return make_sequence(type, std::move(items));
}

/// The lines in which a worker says why it failed.
Names complaints_in(const Response& response) {
  if (const auto* answer = std::get_if<wire::Answer>(&response)) {
    const bool refuses = answer->ending == wire::Ending::error || answer->ending == wire::Ending::unsupported;
    return split((refuses ? answer->message : "") + "\n" + answer->causes, "\n");
  }
  // Only a process that gives up says why, and what it printed earlier may be a mere warning.
  const auto& death = std::get<Death>(response);
  if (death.cause != Death::Cause::exit && !death.is_by(SIGABRT)) return {};
  Names lines = split(death.output, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("frame "); });
  const auto stage = std::find_if(lines.rbegin(), lines.rend(),
                                  [](const std::string& line) { return line.starts_with("stage "); });
  return {lines.rbegin(), lines.rbegin() + std::min<std::ptrdiff_t>(stage - lines.rbegin(), 3)};
}

/// Where code in Rust gave up, if it did. Its stack then shows only how it aborts.
std::string panic_place(const std::string& output) {
  constexpr std::string_view mark = " panicked at ";
  const std::size_t stage = output.rfind("\nstage ");
  const std::size_t at = output.find(mark, stage == std::string::npos ? 0 : stage);
  if (at == std::string::npos) return {};
  static const std::regex place(R"(((?:[\w.-]+/)?src/[\w/]+\.rs:\d+):\d+)");
  const std::string line = output.substr(at, std::min<std::size_t>(output.find('\n', at) - at, 300));
  std::smatch match;
  return std::regex_search(line, match, place) ? match.str(1) : "";
}

}  // namespace

wire::Request run_request(const std::string& model, const Graph& graph, const Mode& mode) {
  const bool is_first_look = mode.fresh_byte == any_memory;
  wire::Request request{
      .path = mode.path,
      .load_only = mode.load_only,
      .traced = mode.traces_blocks,
      .fresh_byte = is_first_look ? wire::unfilled : mode.fresh_byte.value_or(wire::unfilled),
      .small_heap = is_first_look};
  request.blobs.push_back(model);
  const auto add_inputs = [&](const Values& leaves) {
    for (const std::string& name : graph.inputs)
      request.inputs.push_back(to_wire(leaves.at(name), request.blobs));
  };
  add_inputs(graph.leaves);
  if (graph.second_inputs.empty()) return request;
  request.runs = 2;
  add_inputs(graph.second_run().leaves);
  return request;
}

Response ask_to_run(Worker& worker, wire::Request request, const Graph& graph, const Mode& mode) {
  auto mb = static_cast<double>(mode.weight_bytes >> 20);
  for (const std::string& blob : request.blobs) mb += static_cast<double>(blob.size() >> 20);
  const double size =
      std::max({1.0, static_cast<double>(graph.nodes.size()) / usual_nodes, mb / usual_case_mb});
  const Message message = worker.greeting().native ? wire::to_brief_message(std::move(request))
                                                   : wire::to_message(std::move(request));
  // A compiler may hold the weights as a file, a graph, a folded graph and in its kernels' layout.
  const auto ask = [&] { return response_of(worker.ask(message, mode.patience * size, 6 * mb)); };
  Response response = ask();
  // These come from outside, as when the machine runs out of memory, unless they come again.
  if (const auto* death = std::get_if<Death>(&response);
      death != nullptr && (death->is_by(SIGKILL) || death->is_by(SIGTERM)))
    response = ask();
  for (const std::string& line : complaints_in(response)) {
    if (blames_machine(line)) throw SystemError("the target's environment is broken: {}", one_line(line));
  }
  return response;
}

Outcome outcome_of(const Response& response, const Limitations& limitations,
                   std::string (*plain)(std::string_view)) {
  if (const auto* death = std::get_if<Death>(&response)) {
    if (death->cause == Death::Cause::time_limit) return {Outcome::Kind::timeout, {}, death->summary};
    if (const std::string place = death->is_by(SIGABRT) ? panic_place(death->output) : ""; !place.empty())
      return {Outcome::Kind::crash, {}, fmt::format("{} after a panic at {}", death->summary, place)};
    return {.kind = Outcome::Kind::crash,
            .message = death->summary,
            .frames = crash_frames(death->output),
            .exceeds_memory = death->cause == Death::Cause::memory_limit};
  }
  const auto& answer = std::get<wire::Answer>(response);
  if (answer.ending != wire::Ending::done) {
    const std::string message = plain != nullptr ? plain(answer.message) : one_line(answer.message);
    const bool lacks =
        answer.ending == wire::Ending::unsupported || limitations.are_admitted_by(message, answer.message);
    return {.kind = lacks ? Outcome::Kind::unsupported : Outcome::Kind::error,
            .message = message,
            .stage = answer.stage};
  }
  Outcome outcome;
  try {
    std::size_t next = 0;
    outcome.other_outputs.resize(std::max(answer.variants, 1) - 1);
    for (std::size_t i = 0; i < answer.outputs.size(); ++i) {
      const std::size_t variant = i * (outcome.other_outputs.size() + 1) / answer.outputs.size();
      (variant == 0 ? outcome.outputs : outcome.other_outputs[variant - 1])
          .push_back(from_wire(answer.outputs[i], answer.blobs, next));
    }
  } catch (const NoAnswer& error) {
    return {Outcome::Kind::error, {}, fmt::format("an output is malformed: {}", error.what())};
  }
  return outcome;
}

std::vector<std::uint32_t> blocks_of(Worker& worker, const Response& response) {
  if (const auto* answer = std::get_if<wire::Answer>(&response)) return answer->blocks;
  const Response next = response_of(worker.ask(wire::to_message(wire::Request{wire::Action::collect})));
  return std::holds_alternative<Death>(next) ? std::vector<std::uint32_t>() : blocks_of(worker, next);
}

void plant_breakpoints(Worker& worker, const BlockMap& map, const std::vector<wire::Request>& warm_up,
                       const std::vector<wire::Request>& idle) {
  const std::string offsets(reinterpret_cast<const char*>(map.offsets.data()),
                            map.offsets.size() * sizeof(map.offsets[0]));
  std::vector<wire::Request> opening = warm_up;
  opening.push_back({wire::Action::plant, {offsets}});
  opening.insert(opening.end(), idle.begin(), idle.end());
  try {
    worker.warm_up_with(opening);
    worker.greeting();
  } catch (const InputError& error) {
    worker.warm_up_with(warm_up);
    throw Unsupported("{}", error.what());
  }
}

std::pair<Graph, std::string> trivial_case(const std::string& op, int opset) {
  const Tensor x{Type::float32, at::ones({1}, at::kDouble)};
  const Graph graph{opset, {{op, Names(op == "Add" ? 2 : 1, "x"), {"y"}}}, {"x"}, {"y"}, {{"x", x}}};
  return {graph, to_proto(graph, {{"y", x}}).SerializeAsString()};
}

}  // namespace jostle
