#include "campaign/campaign.hpp"

#include "campaign/job.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

/// Unless the fuzzer asks for another.
constexpr std::int64_t usual_shard_size = 32;
constexpr double commit_interval_seconds = 0.25;
/// A case on which this many members were lost is what ends them, perhaps through the kernel's lack of
/// memory.
constexpr int most_losses = 3;
/// Running further ahead of the leader would only defer the same failures again and again.
constexpr std::size_t most_deferred = 256;

/// With each shard, a member hears of at most this many of the corpus's latest cases. In a large crew it
/// hears of fewer, since telling everyone everything would grow with the square of the crew.
constexpr std::int64_t most_corpus_news = 4000;
constexpr std::int64_t corpus_news_for_all = 16000;

struct Hand {
  Shards shards;
  /// How many of the store's patterns it has been sent.
  std::size_t patterns_sent = 0;
  std::int64_t corpus_sent = 0;
  /// Whether it has been told what its predecessors did.
  bool restored = false;
};

/// Whether a user's adapter or command is among the targets.
bool has_sources(const Json& build) {
  return std::ranges::any_of(build.value("targets", Json::array({build})),
                             [](const Json& each) { return !each.value("contents", "").empty(); });
}

class Campaign final : public Employer {
 public:
  Campaign(Store& store, Crew& crew, const Budget& budget, Observer& observer,
           std::function<double()> other_cpu_seconds)
      : store_(store),
        crew_(crew),
        budget_(budget),
        observer_(observer),
        other_cpu_seconds_(std::move(other_cpu_seconds)),
        case_limit_(budget.cases.value_or(INT64_MAX)),
        seconds_before_(store.totals().seconds),
        cpu_seconds_before_(store.totals().cpu_seconds) {
    for (const auto& [end, shard] : store.open_shards()) set_waiting(shard);
  }

  void set_up() {
    const Json build = crew_.build();
    if (has_changed(build)) {
      throw InputError("{}: the target has changed since the run began, so it cannot be resumed",
                       store_.folder().string());
    }
    const Json support = crew_.prepare(store_.get("support"));
    shard_size_ = support.value("shard_size", usual_shard_size);
    store_.set("build", build);
    store_.set("support", support);
    crew_.wait(*this, seconds_left());
    // Members take up the run with their first shards, which is set-up too.
    if (seconds_left() > 0) assign_shards();
    // It is written first, since a kill or a full disk leaves no chance afterwards.
    store_.set("abort", "it is still going on, or was cut off");
    store_.set("is_complete", false);
    commit();
    observer_.on_start(store_, build, crew_.describe());
    clock_.emplace();
  }

  void run() {
    for (Stopwatch since_commit; !interrupted() && seconds_left() > 0 && assign_shards();) {
      const std::size_t announced = store_.totals().findings.size();
      crew_.wait(*this, seconds_left());
      if (store_.totals().findings.size() > announced) commit();
      for (const Finding& finding : std::span(store_.totals().findings).subspan(announced))
        observer_.on_finding(store_, finding);
      if (since_commit.seconds() < commit_interval_seconds) continue;
      commit();
      observer_.on_progress(store_);
      since_commit = {};
    }
  }

  void finish() {
    store_.set("abort", Json());
    store_.set("is_complete", !interrupted() && seconds_left() > 0);
    commit();
  }

  void commit() {
    store_.commit(seconds(),
                  cpu_seconds_before_ + own_cpu_seconds() + other_cpu_seconds_() + crew_.cpu_seconds());
  }

  void on_joined(Member member) override {
    hands_[member] = {};
    idle_.insert(member);
  }

  void on_report(Member member, CaseReport report) override {
    Hand& hand = hands_.at(member);
    if (hand.shards.empty() || report.index != hand.shards.front().next)
      throw SystemError("a job reported case {}, which it was not running", report.index);
    store_.record(report);
    take_cases(hand.shards, report.cases);
    if (report.deferred) deferred_.insert(report.index);
    if (report.is_last) {
      release(hand);
    } else if (hand.shards.empty()) {
      idle_.insert(member);
    }
  }

  void on_left(Member member) override {
    Hand& hand = hands_.at(member);
    if (!hand.shards.empty() && ++losses_[hand.shards.front().next] == most_losses)
      on_report(member, internal_failure(hand.shards.front().next, "every job that ran it was lost", {}));
    release(hand);
    hands_.erase(member);
    idle_.erase(member);
  }

  Json news_for(Member member) override {
    const std::vector<Json>& patterns = store_.patterns();
    const std::span news =
        std::span(patterns).subspan(std::exchange(hands_.at(member).patterns_sent, patterns.size()));
    return Json::array_t(news.begin(), news.end());
  }

 private:
  bool has_changed(const Json& build) const {
    const Json earlier = store_.get("build");
    if (earlier.is_null() || earlier.at("fingerprint") == build.at("fingerprint")) return false;
    // The release that stored no `is_complete` made an adapter's fingerprint from the paths of its files.
    return !store_.get("is_complete").is_null() || !has_sources(build) ||
           identity_of(earlier) != identity_of(build);
  }

  double seconds() const { return seconds_before_ + (clock_ ? clock_->seconds() : 0); }
  double seconds_left() const { return budget_.seconds.value_or(INFINITY) - seconds(); }

  void set_waiting(const Shard& shard) {
    if (shard.next < case_limit_) waiting_[shard.next] = {shard.next, std::min(shard.end, case_limit_)};
  }

  void release(Hand& hand) {
    for (const Shard& shard : std::exchange(hand.shards, {})) set_waiting(shard);
  }

  /// The first cases that are open, as far as no member has them.
  Shards take_lead(std::int64_t most) {
    Shards shards;
    for (const auto& [end, open] : store_.open_shards()) {
      if (deferred_.erase(open.next) > 0) {
        shards.push_back(open);
      } else if (const auto entry = waiting_.extract(open.next)) {
        shards.push_back(entry.mapped());
      } else {
        break;
      }
      most -= open.size();
      if (most <= 0) break;
    }
    return shards;
  }

  Shards take_shard(std::int64_t size) {
    if (!waiting_.empty()) return {waiting_.extract(waiting_.begin()).mapped()};
    if (deferred_.size() > most_deferred + 8 * hands_.size()) return {};
    // Towards the end shards shrink, so that the members finish together.
    const std::int64_t share = (case_limit_ - store_.cases_begun()) / (2 * std::ssize(hands_));
    const std::optional<Shard> shard =
        store_.new_shard(std::min(size, std::max(share, shard_size_)), case_limit_);
    return shard ? Shards{*shard} : Shards();
  }

  /// False if there is nothing to give.
  bool assign(Member member) {
    Hand& hand = hands_.at(member);
    const std::int64_t size = crew_.shard_size(member, shard_size_);
    if (crew_.keeps_order()) hand.shards = take_lead(size);
    if (hand.shards.empty()) hand.shards = take_shard(size);
    if (hand.shards.empty()) return false;
    const bool is_first = hand.shards.front().next == store_.open_shards().begin()->second.next;
    Message request{{{"action", "shards"},
                     {"shards", hand.shards},
                     {"leads", is_first || !crew_.keeps_order()},
                     {"corpus", Json::array()}}};
    const Totals& totals = store_.totals();
    if (!std::exchange(hand.restored, true) && (!totals.measures.is_null() || !totals.counters.empty())) {
      request.header["restore"] = {{"action", "restore"},
                                   {"patterns", news_for(member)},
                                   {"measures", totals.measures},
                                   {"journal", store_.journal()}};
    }
    request.header["patterns"] = news_for(member);
    const std::int64_t most =
        std::clamp<std::int64_t>(corpus_news_for_all / std::ssize(hands_), 8, most_corpus_news);
    for (const CorpusEntry& entry : store_.corpus_after(hand.corpus_sent, most)) {
      const std::string name = std::to_string(entry.index);
      request.header["corpus"].push_back({{"name", name}, {"note", entry.note}});
      attach_files(request, read_folder(store_.folder_of(entry)), name);
    }
    crew_.assign(member, std::move(request));
    return true;
  }

  /// Gives work to the idle members. False once no more reports can come.
  bool assign_shards() {
    while (!idle_.empty() && assign(*idle_.begin())) idle_.erase(idle_.begin());
    // A cluster that has lost every worker may get new ones.
    if (hands_.empty()) return !waiting_.empty() || !deferred_.empty() || store_.cases_begun() < case_limit_;
    return std::ranges::any_of(hands_, [](const auto& each) { return !each.second.shards.empty(); });
  }

  Store& store_;
  Crew& crew_;
  const Budget& budget_;
  Observer& observer_;
  std::function<double()> other_cpu_seconds_;
  std::int64_t case_limit_;
  std::int64_t shard_size_ = usual_shard_size;
  double seconds_before_;
  double cpu_seconds_before_;
  std::optional<Stopwatch> clock_;

  std::map<Member, Hand> hands_;
  /// Without those that have nothing more to try.
  std::set<Member> idle_;
  /// The open shards that no member has, by their next case, and the cases that wait for a leader.
  std::map<std::int64_t, Shard> waiting_;
  std::set<std::int64_t> deferred_;
  /// By case.
  std::map<std::int64_t, int> losses_;
};

}  // namespace

void run_campaign(Store& store, Crew& crew, const Budget& budget, Observer& observer,
                  const std::function<double()>& other_cpu_seconds) {
  Campaign campaign(store, crew, budget, observer, other_cpu_seconds);
  campaign.set_up();
  try {
    campaign.run();
  } catch (const Interrupted&) {
    // The caller asks `interrupted`.
  }
  campaign.finish();
}

}  // namespace jostle
