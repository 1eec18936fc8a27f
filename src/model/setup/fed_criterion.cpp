#include "model/criteria/causal.hpp"
#include "model/setup/services.hpp"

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

/// CAC's dampings go into the `reply`.
std::unique_ptr<Criterion> make_fed_criterion(Context& context, const message::MakeCriterion& request,
                                              message::CriterionMade& reply) {
  const Shape& sizes = request.sizes;
  const std::string& name = request.name;
  require_criterion(name);
  const auto profile = [&] {
    if (request.rows == 0) throw InputError("{} needs training data; pass it as `profile`", name);
    Rows rows = finite_rows(rows_in(request));
    if (rows.size() == 0) throw InputError("no row of the profile is finite");
    return rows;
  };
  const auto interventions = [&] {
    const at::Tensor all = profile().inputs;
    if (!all.defined()) throw InputError("cac intervenes in a model, so it needs `model`");
    const auto sources = all.split_with_sizes(at::IntArrayRef(sizes).slice(0, sizes.size() - 1), 1);
    for (const at::Tensor& link : sources)
      reply.files[std::to_string(reply.links++)] = raw_bytes(damping_for(link).contiguous());
    return std::make_unique<GivenEffects>(sizes, sources);
  };
  std::vector<std::string> notes;
  auto criterion = make_criterion(
      name, {sizes, context.tunables, context.machine.pool, profile, interventions, false, false, notes});
  if (const SettingValues unread = context.tunables.unread(); !unread.empty())
    throw InputError("{} has no setting '{}'", name, unread.begin()->first);
  std::ranges::for_each(notes, context.say);
  return criterion;
}

message::CriterionFed feed_criterion(Criterion& criterion, const message::FeedCriterion& request) {
  const Rows rows = rows_in(request);
  Json result;
  if (request.operation == message::Feeding::probe) result = criterion.probe(rows);
  if (request.operation == message::Feeding::offer) result = criterion.offer(rows);
  if (request.operation == message::Feeding::commit) criterion.commit(rows);
  return {result, criterion.count(), criterion.value(), criterion.is_full()};
}

}  // namespace

void serve_criterion(Service& service, Context& context) {
  const auto kept = std::make_shared<std::unique_ptr<Criterion>>();
  service.on<message::MakeCriterion>([kept, &context](const message::MakeCriterion& request) {
    message::CriterionMade reply;
    *kept = make_fed_criterion(context, request, reply);
    return reply;
  });
  service.on<message::FeedCriterion>([kept](const message::FeedCriterion& request) {
    if (!*kept) throw SystemError("the criterion's state was lost when a call was cut short; make a new one");
    return feed_criterion(**kept, request);
  });
}

}  // namespace jostle::model
