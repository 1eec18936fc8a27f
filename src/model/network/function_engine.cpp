#include "model/network/function_engine.hpp"

#include <fmt/ranges.h>

#include "base/layout.hpp"
#include "model/network/model_file.hpp"
#include "model/network/tokenizer.hpp"
#include "setup/exports.hpp"

namespace jostle::model {
namespace {

constexpr Limits function_limits{.seconds = 3600, .memory_mb = 1 << 16};
constexpr std::int64_t most_rows_in_a_call = 64;
constexpr double probability_slack = 1e-3;

std::vector<std::string> function_command(const std::string& source, const Machine& machine) {
  const bool is_own = machine.function_python.empty() || names_callers_object(source);
  std::vector<std::string> command =
      python_command(is_own ? bundled_python() : machine.function_python, "workers.function");
  command.push_back(source);
  return command;
}

bool are_bounded(const at::Tensor& scores) {
  return !((scores < -probability_slack) | (scores > 1 + probability_slack)).any().item<bool>();
}

}  // namespace

FunctionEngine::FunctionEngine(std::string source, Type input_type, const Fed& examples,
                               const Machine& machine)
    : source_(std::move(source)),
      input_type_(input_type),
      worker_(function_command(source_, machine), function_limits,
              {fmt::format("OMP_NUM_THREADS={}", machine.pool.size()),
               fmt::format("MKL_NUM_THREADS={}", machine.pool.size())}) {
  const at::Tensor rows = call(examples);
  scores = rows.size(1);
  is_bounded = machine.stated_scores.empty() ? are_bounded(rows) : machine.stated_scores == "probabilities";
  sums_to_one_ = ((rows.sum(1) - 1).abs() < 0.02).all().item<bool>();
}

bool FunctionEngine::gives_probabilities() const {
  return is_bounded && head != Head::values && (head == Head::labels || scores == 1 || sums_to_one_);
}

std::vector<at::Tensor> FunctionEngine::typed(const Fed& fed) const {
  const at::Tensor& input = fed.inputs.front();
  return {(input_type_ == Type::uint8 && !is_text_batch(input) ? input.round().to(at::kByte) : input)
              .contiguous()};
}

at::Tensor FunctionEngine::call(const Fed& fed) {
  const at::Tensor input = typed(fed).front();
  const bool has_texts = is_text_batch(input);
  const char* type = input.is_floating_point() ? "float32" : "uint8";
  const Reply reply = worker_.ask(
      has_texts ? Message{{{"texts", texts_of(input)}}}
                : Message{{{"type", type}, {"shape", input.sizes().vec()}}, {std::string(raw_bytes(input))}});
  const auto failure = [&](const std::string& cause) {
    return InputError("{}: on {}, {}", model_name(source_),
                      has_texts ? "a list of " + counted(input.size(0), "text")
                                : fmt::format("{} images [{}]", type, fmt::join(input.sizes(), ", ")),
                      one_line(cause));
  };
  if (const auto* death = std::get_if<Death>(&reply))
    throw failure(fmt::format("its Python ended ({}) {}", death->summary, last_line(death->output)));
  const auto& [header, blobs] = std::get<Message>(reply);
  if (header.contains("error")) throw failure(header.at("error"));
  const Shape shape = header.at("shape");
  const std::int64_t count = c10::multiply_integers(shape);
  const bool has_rows =
      !shape.empty() && shape.front() == input.size(0) && count > 0 &&
      std::count_if(shape.begin() + 1, shape.end(), [](std::int64_t size) { return size > 1; }) <= 1;
  if (!has_rows || (scores > 0 && count != scores * input.size(0)))
    throw failure(fmt::format("it returned the shape [{}], and not one row of scores for each",
                              fmt::join(shape, ", ")));
  is_whole = header.at("is_whole");
  return matrix_of(blobs.at(0), input.size(0));
}

Pass FunctionEngine::run(const at::Tensor& batch, const Feed& feed, bool /*with_neurons*/) {
  const at::Tensor rows = at::cat(map_to_vector(batch.split(most_rows_in_a_call),
                                                [&](const at::Tensor& part) { return call(feed(part)); }));
  if (gives_probabilities() && !are_bounded(rows))
    throw InputError(
        "{}: its first scores looked like probabilities, and later ones do not; add --set scores=logits",
        model_name(source_));
  return {logits_of(rows, rows.size(0), gives_probabilities(), head)};
}

}  // namespace jostle::model
