// The messages that all workers of targets share. docs/architecture.md describes them.
#pragma once

#include "targets/target.hpp"
#include "targets/worker.hpp"

namespace jostle {

/// One that every target is likely to load.
inline constexpr int usual_opset = 18;

/// The model, the inputs of each run, and what of the `mode` every worker takes.
Message run_request(const std::string& model, const Graph& graph, const Mode& mode);

/// Sends it, with limits that grow with the model. Throws SystemError if the reply blames the machine.
Reply ask_to_run(Worker& worker, const Message& request, const Graph& graph, const Mode& mode);

/// `plain` tidies the message of a refusal.
Outcome outcome_of(const Reply& reply, std::string (*plain)(std::string_view));

/// The blocks of a traced run, which are still there after it has died.
std::vector<std::uint32_t> blocks_of(Worker& worker, const Reply& reply);

Message plant_request(const BlockMap& map);

/// A graph of one `op` on a float, and its serialised model.
std::pair<Graph, std::string> trivial_case(const std::string& op, int opset = min_opset);

}  // namespace jostle
