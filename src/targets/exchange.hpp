// From graphs and modes to the requests of targets/wire.hpp, and from its answers to outcomes.
#pragma once

#include "targets/limitations.hpp"
#include "targets/target.hpp"
#include "targets/worker.hpp"

namespace jostle {

/// One that every target is likely to load.
inline constexpr int usual_opset = 18;

/// The model, the inputs of each run, and what of the `mode` every worker takes.
wire::Request run_request(const std::string& model, const Graph& graph, const Mode& mode);

/// Sends it, with limits that grow with the model. Throws SystemError if the response blames the machine.
Response ask_to_run(Worker& worker, wire::Request request, const Graph& graph, const Mode& mode);

/// `plain` tidies the message of a refusal, which is otherwise only put on one line.
Outcome outcome_of(const Response& response, const Limitations& limitations,
                   std::string (*plain)(std::string_view) = nullptr);

/// The blocks of a traced run, which are still there after it has died.
std::vector<std::uint32_t> blocks_of(Worker& worker, const Response& response);

/// Has every fresh worker watch the blocks of the `map`, but for those that the `idle` requests reach. Throws
/// Unsupported, and then leaves the worker with its `warm_up` alone.
void plant_breakpoints(Worker& worker, const BlockMap& map, const std::vector<wire::Request>& warm_up,
                       const std::vector<wire::Request>& idle);

/// A graph of one `op` on a float, and its serialised model.
std::pair<Graph, std::string> trivial_case(const std::string& op, int opset = min_opset);

}  // namespace jostle
