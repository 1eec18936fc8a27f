// How a user's case is read, and given inputs that suit it.

#include "compiler/check/user_case.hpp"
#include "compiler/check/versions.hpp"
#include "graph/model_file.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

/// Beyond this, the reference takes a model in pieces.
constexpr std::int64_t most_weights_at_once = 3 << 24;

/// A model that computes more elements than the first gets only one further set of inputs. One that computes
/// more than the second gets no larger batch.
constexpr std::int64_t many_elements = 1 << 24;
constexpr std::int64_t most_elements_to_double = 1 << 27;

}  // namespace

bool are_tools(Targets targets) {
  return !targets.empty() &&
         std::ranges::all_of(targets, [](const auto& each) { return each->traits().rewrites; });
}

UserCase::UserCase(const fs::path& path, const InputOptions& options, Targets targets, const OnNote& say,
                   std::optional<Versions> versions)
    : path_(path),
      targets_(targets),
      progress_(say, path),
      versions_(versions),
      overrides_inputs_(!options.inputs.empty()) {
  try {
    read(options);
    if (versions_ && versions_->changes_operators) require_same_meaning();
  } catch (const TooLarge& error) {
    throw InputError("{}: {}", path.string(), error.what());
  } catch (const Invalid& error) {
    settled_ = {Verdict::invalid, error.what()};
  } catch (const Unsupported& error) {
    settled_ = {Verdict::unsupported, lack_.empty() ? error.what() : lack_};
  } catch (const Unspecified& error) {
    settled_ = {Verdict::inconclusive, error.what()};
  }
}

void UserCase::require_same_meaning() const {
  if (!whole_.trial) throw Unsupported("only the reference could show that an older opset means the same");
  Graph own = whole_.graph;
  own.opset = static_cast<int>(opset_of(read_outline(model_file_of(path_))));
  const Interpreter run(own);
  for (const std::string& name : own.outputs) {
    if (serialize(run.values().at(name), "") != serialize(whole_.trial->oracle.values().at(name), ""))
      throw Unsupported("an older opset means something else");
  }
}

onnx::ModelProto UserCase::marked(onnx::ModelProto model) const {
  if (versions_) mark_with(*versions_, model);
  open_declared_sizes(*model.mutable_graph(), opened_);
  return model;
}

void UserCase::read(const InputOptions& options) {
  const fs::path file = model_file_of(path_);
  onnx::ModelProto outline = marked(read_outline(file));
  std::uintmax_t bytes = 0;
  std::int64_t elements = 0;
  for (const onnx::TensorProto& weights : outline.graph().initializer()) {
    bytes += bytes_of(weights);
    elements = std::min(elements + c10::multiply_integers(weights.dims()), max_elements);
  }
  is_large_ = elements > most_weights_at_once;
  if (is_large_ && !targets_.empty()) {
    stored_ = read_case_inputs(path_, std::move(outline));
    whole_.mode = {.fresh_byte = std::nullopt, .path = fs::absolute(file), .weight_bytes = bytes};
    std::string().swap(stored_.model);
    if (versions_) {
      whole_.mode = {.fresh_byte = std::nullopt};
      stored_.model = marked(read_model(file, std::numeric_limits<std::int64_t>::max())).SerializeAsString();
    }
    return read_without_reference(options);
  }
  onnx::ModelProto().Swap(&outline);
  try {
    read_leniently(options);
  } catch (const Unsupported& error) {
    lack_ = error.what();
    if (targets_.empty()) throw;
    stored_ = read_case_inputs(path_, marked(read_model(file)));
    read_without_reference(options);
  }
}

std::optional<Objection> UserCase::try_on_reference(const Graph& graph) try {
  whole_.trial.reset();
  const auto on_node = [&](std::size_t index) {
    progress_.at_node("computing", static_cast<std::int64_t>(index), std::ssize(graph.nodes));
  };
  Trial trial(graph, stored_.model, run_reference(graph, /*may_split=*/!targets_.empty(), on_node));
  if (!targets_.empty()) {
    if (misdeclared_.empty()) misdeclared_ = misdeclared_values(stored_.inferred, trial.oracle.values());
    require_agreement(stored_.inferred, trial.oracle.values());
  }
  const auto says_nothing = [&](const std::string& name) {
    return has_no_number(trial.oracle.values().at(name));
  };
  const bool is_blank = stored_.made_up_inputs && std::ranges::all_of(graph.outputs, says_nothing);
  whole_.trial = std::move(trial);
  if (!is_blank) return std::nullopt;
  return Objection{no_number, is_blank};
} catch (const Invalid& error) {
  if (!stored_.made_up_inputs) throw;
  return Objection{error.what()};
} catch (const Unspecified& error) {
  if (!stored_.made_up_inputs) throw;
  return Objection{error.what()};
}

std::optional<Objection> UserCase::try_on_target(Target& target) {
  const Outcome outcome = whole_.run_plainly(target);
  const bool is_blank =
      outcome.kind == Outcome::Kind::ran && std::ranges::all_of(outcome.outputs, has_no_number);
  if (outcome.kind != Outcome::Kind::error && !is_blank) return std::nullopt;
  // The inputs stay if it is the target that is wrong about them.
  const bool is_at_fault =
      surveyed_.insert(message_key(outcome.message)).second && splitter_for(target).survey().failing;
  if (is_at_fault) return std::nullopt;
  return Objection{is_blank ? no_number : outcome.message, is_blank};
}

void UserCase::read_leniently(const InputOptions& options) try {
  read_for_reference(options);
} catch (const Unspecified&) {
  if (misdeclared_.empty()) throw;
  opened_ = misdeclared_;
  read_for_reference(options);
}

void UserCase::read_for_reference(const InputOptions& options) {
  const auto as_written = [&] { return marked(read_model(model_file_of(path_))); };
  stored_ = read_case(path_, as_written());
  // A tool must see the defaults that the case overrides, since it may take them for constants.
  if (!stored_.data_folder.empty() && are_tools(targets_)) stored_.model = as_written().SerializeAsString();
  InputSearch& search = search_.emplace(stored_, options);
  whole_.graph = stored_.graph;
  const std::optional<Objection> objection =
      search.run(whole_.graph, std::bind_front(&UserCase::try_on_reference, this));
  if (objection) {
    // A case that has little to judge serves if no other does.
    if (!objection->is_blank) throw Unspecified("{}. The first gave: {}", search.advice(), objection->reason);
    try_on_reference(whole_.graph);
  }
  if (!whole_.trial) throw Unspecified("{}", objection.value_or(Objection()).reason);
  const std::int64_t elements = computed_elements(*whole_.trial);
  batches_ = elements <= many_elements ? Shape{2, 3} : Shape{elements <= most_elements_to_double ? 2 : 1};
}

void UserCase::read_without_reference(const InputOptions& options) {
  whole_ = {.model = std::move(stored_.model),
            .graph = stored_.graph,
            .is_quantized = has_quantized_nodes(stored_.inferred.graph()),
            .mode = whole_.mode,
            .random_outputs = random_outputs_of(stored_.inferred)};
  InputSearch& search = search_.emplace(stored_, options, is_large_);
  std::optional<Objection> objection;
  for (const auto& target : targets_) {
    Mode loading = whole_.mode;
    loading.optimize = false;
    loading.load_only = true;
    // No other inputs would help a model that does not load.
    const bool is_hopeless = !stored_.made_up_inputs ||
                             (target->traits().probe != Traits::Probe::operators &&
                              target->run(whole_.model, whole_.graph, loading).kind != Outcome::Kind::ran);
    const std::optional<Objection> own = search.run(
        whole_.graph, [&](const Graph&) { return is_hopeless ? std::nullopt : try_on_target(*target); });
    if (!own && !is_hopeless &&
        (targets_.size() == 1 || whole_.run_plainly(*target).kind == Outcome::Kind::ran)) {
      runner_ = target.get();
      batches_ = is_large_ ? Shape{2} : Shape{2, 3};
      return;
    }
    if (!objection) objection = own;
  }
  // The pieces show whether it is the target that makes nothing of them.
  if (objection && !objection->is_blank)
    throw Unspecified("{}. The first gave: {}", search.advice(), objection->reason);
}

bool UserCase::next_inputs() {
  while (search_ && !batches_.empty()) {
    const std::int64_t batch = batches_.back();
    batches_.pop_back();
    surveyed_.clear();
    progress_.next_set();
    const auto objection = [&](const Graph& graph) -> std::optional<Objection> {
      try {
        return runner_ != nullptr ? try_on_target(*runner_) : try_on_reference(graph);
      } catch (const Unsupported& error) {
        return Objection{error.what()};
      }
    };
    if (search_->vary(whole_.graph, batch, objection)) return true;
  }
  return false;
}

}  // namespace jostle
