#include "model/setup/fed_criterion.hpp"

#include "model/criteria/causal.hpp"

namespace jostle::model {
namespace {

Rows rows_in(const auto& request) {
  const Files& files = request.files;
  return {matrix_of(files.at("neurons"), request.rows), request.classes,
          files.contains("causal") ? matrix_of(files.at("causal"), request.rows) : at::Tensor()};
}

/// The experiments have been made, and each row's input is their outcome.
class GivenEffects final : public Interventions {
 public:
  GivenEffects(Shape sizes, std::vector<at::Tensor> sources)
      : sizes_(std::move(sizes)), sources_(std::move(sources)) {}

  at::Tensor profile_sources(std::size_t link) override { return sources_.at(link); }

  std::vector<at::Tensor> effects(const at::Tensor& input,
                                  const std::vector<at::Tensor>& damping) const override {
    std::vector<at::Tensor> all;
    for (std::int64_t first = 0; all.size() < damping.size(); first += all.back().numel()) {
      const std::int64_t from = sizes_[all.size()];
      const std::int64_t to = sizes_[all.size() + 1];
      all.push_back(input.narrow(1, first, from * to).reshape({from, to}));
    }
    return all;
  }

 private:
  Shape sizes_;
  std::vector<at::Tensor> sources_;
};

}  // namespace

FedCriterion::FedCriterion(Context& context, const message::MakeCriterion& request) : sizes_(request.sizes) {
  const std::string& name = request.name;
  require_criterion(name);
  const auto profile = [&] {
    if (request.rows == 0) throw InputError("{} needs training data; pass it as `profile`", name);
    Rows rows = finite_rows(rows_in(request));
    if (rows.size() == 0) throw InputError("no row of the profile is finite");
    return rows;
  };
  const auto interventions = [&] {
    const at::Tensor sources = profile().inputs;
    if (!sources.defined()) throw InputError("cac intervenes in a model, so it needs `model`");
    sources_ = sources.split_with_sizes(at::IntArrayRef(sizes_).slice(0, sizes_.size() - 1), 1);
    return std::make_unique<GivenEffects>(sizes_, sources_);
  };
  std::vector<std::string> notes;
  criterion_ = make_criterion(
      name, {sizes_, context.tunables, context.machine.pool, profile, interventions, false, false, notes});
  if (const SettingValues unread = context.tunables.unread(); !unread.empty())
    throw InputError("{} has no setting '{}'", name, unread.begin()->first);
  std::ranges::for_each(notes, context.say);
}

message::CriterionMade FedCriterion::describe() const {
  message::CriterionMade reply;
  for (const at::Tensor& sources : sources_)
    reply.files[std::to_string(reply.links++)] = raw_bytes(damping_for(sources).contiguous());
  return reply;
}

message::CriterionFed FedCriterion::feed(const message::FeedCriterion& request) {
  const Rows rows = rows_in(request);
  Json result;
  if (request.operation == message::Feeding::probe) result = criterion_->probe(rows);
  if (request.operation == message::Feeding::offer) result = criterion_->offer(rows);
  if (request.operation == message::Feeding::commit) criterion_->commit(rows);
  return {result, criterion_->count(), criterion_->value(), criterion_->is_full()};
}

}  // namespace jostle::model
