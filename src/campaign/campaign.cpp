#include "campaign/campaign.hpp"

#include "base/errors.hpp"
#include "base/layout.hpp"
#include "process/child.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

constexpr double commit_interval_seconds = 0.25;
/// A case on which this many jobs were lost is what ends them, perhaps through the kernel's lack of
/// memory.
constexpr int most_losses = 3;
/// Running further ahead of the leader would only defer the same failures again and again.
constexpr std::size_t most_deferred = 256;

constexpr int most_overtime_minutes = 10;

/// With each shard, a job hears of at most this many of the corpus's latest cases. In a large pool it
/// hears of fewer, since telling everyone everything would grow with the square of the pool.
constexpr std::int64_t most_corpus_news = 4000;
constexpr std::int64_t corpus_news_for_all = 16000;

struct JobState {
  Shards shards;
  /// How many of the store's patterns it has been sent.
  std::size_t patterns_sent = 0;
  std::int64_t corpus_sent = 0;
  /// Whether it has been told what its predecessors did.
  bool restored = false;
};

class Campaign final : public PoolListener {
 public:
  Campaign(Store& store, JobPool& pool, const Budget& budget, Observer& observer,
           std::function<double()> other_cpu_seconds)
      : store_(store),
        pool_(pool),
        budget_(budget),
        observer_(observer),
        other_cpu_seconds_(std::move(other_cpu_seconds)),
        case_limit_(budget.cases.value_or(INT64_MAX)),
        seconds_before_(store.totals().seconds),
        cpu_seconds_before_(store.totals().cpu_seconds) {
    for (const auto& [end, shard] : store.open_shards()) set_waiting(shard);
  }

  void set_up() {
    const Build build = pool_.build();
    if (has_changed(build)) {
      throw InputError("{}: the target has changed since the run began, so it cannot be resumed",
                       store_.folder().string());
    }
    if (store_.has(fact::build) && !std::ranges::equal(store_[fact::build].baselines, build.baselines, {},
                                                       &Build::fingerprint, &Build::fingerprint)) {
      throw InputError("{}: the baseline has changed since the run began, so it cannot be resumed",
                       store_.folder().string());
    }
    const message::Readiness readiness = pool_.prepare(store_[fact::support]);
    shard_size_ = readiness.shard_size;
    keeps_order_ = readiness.keeps_order;
    store_.set(fact::build, build);
    store_.set(fact::support, readiness.support);
    pool_.wait(*this, seconds_left());
    // Jobs take up the run with their first shards, which is set-up too.
    if (seconds_left() > 0) assign_shards();
    // It is written first, since a kill or a full disk leaves no chance afterwards.
    store_.set(fact::abort, "it is still going on, or was cut off");
    store_.set(fact::is_complete, false);
    commit();
    observer_.on_start(store_, pool_.describe());
    clock_.emplace();
  }

  void run() {
    while (!interrupted() && seconds_left() > 0 && assign_shards()) hear_jobs(seconds_left());
    if (store_[fact::is_gate] || !store_[fact::build].baselines.empty()) finish_cases_in_hand();
  }

  void finish() {
    store_.clear(fact::abort);
    if (is_cut_off_)
      store_.set(fact::abort, fmt::format("a case was still being examined {} minutes after --time",
                                          most_overtime_minutes));
    store_.set(fact::is_complete, !interrupted() && seconds_left() > 0);
    commit();
  }

  void commit() {
    store_.commit(seconds(),
                  cpu_seconds_before_ + own_cpu_seconds() + other_cpu_seconds_() + pool_.cpu_seconds());
  }

  void on_joined(JobId job) override {
    jobs_[job] = {};
    idle_.insert(job);
  }

  void on_report(JobId job, CaseReport report) override {
    JobState& state = jobs_.at(job);
    if (state.shards.empty() || report.index != state.shards.front().next)
      throw SystemError("a job reported case {}, which it was not running", report.index);
    store_.record(report);
    in_hand_.erase(job);
    take_cases(state.shards, report.cases);
    if (report.deferred) deferred_.insert(report.index);
    if (report.is_last) {
      release(state);
    } else if (state.shards.empty()) {
      idle_.insert(job);
    }
  }

  void on_left(JobId job) override {
    JobState& state = jobs_.at(job);
    if (!state.shards.empty() && ++losses_[state.shards.front().next] == most_losses)
      on_report(job, internal_failure(state.shards.front().next, "every job that ran it was lost", {}));
    release(state);
    jobs_.erase(job);
    in_hand_.erase(job);
    idle_.erase(job);
  }

  FindingPatterns news_for(JobId job) override {
    const FindingPatterns& all = store_.patterns();
    const std::span news = std::span(all).subspan(std::exchange(jobs_.at(job).patterns_sent, all.size()));
    return {news.begin(), news.end()};
  }

 private:
  void hear_jobs(double most_seconds) {
    const std::size_t announced = store_.totals().findings.size();
    pool_.wait(*this, most_seconds);
    if (store_.totals().findings.size() > announced) commit();
    for (const Finding& finding : std::span(store_.totals().findings).subspan(announced))
      observer_.on_finding(store_, finding);
    if (since_commit_.seconds() < commit_interval_seconds) return;
    commit();
    observer_.on_progress(store_);
    since_commit_ = {};
  }

  /// A gate must not pass because time ran out on a failure that was being reduced, or was waiting its turn.
  void finish_cases_in_hand() {
    for (const auto& [job, state] : jobs_) {
      if (!state.shards.empty()) in_hand_.insert(job);
    }
    if (in_hand_.empty()) return;
    case_limit_ = store_.cases_begun();
    const std::set<std::string> known = store_[fact::known];
    const auto is_known = [&](const Finding& finding) { return known.contains(lower_case(finding.id)); };
    const auto is_undecided = [&] {
      return !interrupted() && std::ranges::all_of(store_.totals().findings, is_known) &&
             (keeps_order_ ? !jobs_.empty() && assign_shards() : !in_hand_.empty());
    };
    for (const Stopwatch overtime; !is_cut_off_ && is_undecided();) {
      const double left = 60 * most_overtime_minutes - overtime.seconds();
      is_cut_off_ = left <= 0;
      if (!is_cut_off_) hear_jobs(left);
    }
  }

  bool has_changed(const Build& build) const {
    const Build earlier = store_[fact::build];
    if (!store_.has(fact::build) || earlier.fingerprint == build.fingerprint) return false;
    // The release that stored no `is_complete` made an adapter's fingerprint from the paths of its files, and
    // of the bundled Python.
    const auto had_paths = [](const Build& each) {
      return !each.contents.empty() || each.path == bundled_python();
    };
    return store_.has(fact::is_complete) || std::ranges::none_of(build.each(), had_paths) ||
           earlier.identity() != build.identity();
  }

  double seconds() const { return seconds_before_ + (clock_ ? clock_->seconds() : 0); }
  double seconds_left() const { return budget_.seconds.value_or(INFINITY) - seconds(); }

  void set_waiting(const Shard& shard) {
    if (shard.next < case_limit_) waiting_[shard.next] = {shard.next, std::min(shard.end, case_limit_)};
  }

  void release(JobState& state) {
    for (const Shard& shard : std::exchange(state.shards, {})) set_waiting(shard);
  }

  /// The first cases that are open, as far as no job has them.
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
    if (deferred_.size() > most_deferred + 8 * jobs_.size()) return {};
    // Towards the end shards shrink, so that the jobs finish together.
    const std::int64_t share = (case_limit_ - store_.cases_begun()) / (2 * std::ssize(jobs_));
    const std::optional<Shard> shard =
        store_.new_shard(std::min(size, std::max(share, shard_size_)), case_limit_);
    return shard ? Shards{*shard} : Shards();
  }

  /// False if there is nothing to give.
  bool assign(JobId job) {
    JobState& state = jobs_.at(job);
    const std::int64_t size = pool_.shard_size(job, shard_size_);
    if (keeps_order_) state.shards = take_lead(size);
    if (state.shards.empty()) state.shards = take_shard(size);
    if (state.shards.empty()) return false;
    const bool is_first = state.shards.front().next == store_.open_shards().begin()->second.next;
    const Totals& totals = store_.totals();
    Assignment assignment{.work = {state.shards, is_first || !keeps_order_}};
    if (!std::exchange(state.restored, true) && (!totals.measures.is_null() || !totals.counters.empty()))
      assignment.restore = {news_for(job), totals.measures, store_.journal()};
    assignment.work.patterns = news_for(job);
    const std::int64_t most =
        std::clamp<std::int64_t>(corpus_news_for_all / std::ssize(jobs_), 8, most_corpus_news);
    for (const CorpusEntry& entry : store_.corpus_after(state.corpus_sent, most))
      assignment.work.corpus.push_back({entry.note, read_folder(store_.folder_of(entry))});
    pool_.assign(job, std::move(assignment));
    return true;
  }

  /// Gives work to the idle jobs. False once no more reports can come.
  bool assign_shards() {
    while (!idle_.empty() && assign(*idle_.begin())) idle_.erase(idle_.begin());
    // A cluster that has lost every worker may get new ones.
    if (jobs_.empty()) return !waiting_.empty() || !deferred_.empty() || store_.cases_begun() < case_limit_;
    return std::ranges::any_of(jobs_, [](const auto& each) { return !each.second.shards.empty(); });
  }

  Store& store_;
  JobPool& pool_;
  const Budget& budget_;
  Observer& observer_;
  std::function<double()> other_cpu_seconds_;
  std::int64_t case_limit_;
  std::int64_t shard_size_ = 0;
  bool keeps_order_ = false;
  double seconds_before_;
  double cpu_seconds_before_;
  std::optional<Stopwatch> clock_;
  Stopwatch since_commit_;
  bool is_cut_off_ = false;

  std::map<JobId, JobState> jobs_;
  /// Without those that have nothing more to try.
  std::set<JobId> idle_;
  /// Those that were busy when the time ran out, and have not reported since.
  std::set<JobId> in_hand_;
  /// The open shards that no job has, by their next case, and the cases that wait for a leader.
  std::map<std::int64_t, Shard> waiting_;
  std::set<std::int64_t> deferred_;
  /// By case.
  std::map<std::int64_t, int> losses_;
};

}  // namespace

void run_campaign(Store& store, JobPool& pool, const Budget& budget, Observer& observer,
                  const std::function<double()>& other_cpu_seconds) {
  Campaign campaign(store, pool, budget, observer, other_cpu_seconds);
  campaign.set_up();
  try {
    campaign.run();
  } catch (const Interrupted&) {
    // The caller asks `interrupted`.
  }
  campaign.finish();
}

}  // namespace jostle
