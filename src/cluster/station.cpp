#include "cluster/station.hpp"

#include <poll.h>
#include <unistd.h>
#include <span>
#include <unordered_set>

#include "base/layout.hpp"
#include "campaign/local_pool.hpp"
#include "cluster/bundle.hpp"
#include "process/interrupt.hpp"
#include "process/scratch.hpp"
#include "protocol/common_options.hpp"

namespace jostle {
namespace {

constexpr std::int64_t few_cases = 8;

bool caller_has_gone() {
  pollfd hang_up{.fd = STDIN_FILENO, .events = POLLRDHUP};
  return poll(&hang_up, 1, 0) > 0;
}

/// Whether the report is only a count, so that others can be added to it.
bool is_plain(const CaseReport& report) {
  return report.pattern.is_null() && !report.finding && report.saved_case.empty() &&
         report.coverage.empty() && !report.deferred && !report.is_last && report.measures.is_null();
}

class Station final : public PoolListener {
 public:
  Station(int rank, int threads) : rank_(rank), threads_(threads) {}

  Message answer(Message request) {
    message::StationReply reply;
    try {
      if (pool_) {
        reply = work(*pool_, unpack<message::Round>(std::move(request)));
      } else {
        start(std::move(request));
      }
    } catch (const std::runtime_error& error) {
      reply.refused = as_at_home(error.what());
    }
    reply.notes = std::exchange(notes_, {});
    reply.cpu_seconds = own_cpu_seconds() + (pool_ ? pool_->cpu_seconds() : 0);
    return pack(std::move(reply));
  }

  void on_joined(JobId /*job*/) override {}
  void on_left(JobId /*job*/) override { is_lost_ = true; }
  FindingPatterns news_for(JobId /*job*/) override { return std::exchange(patterns_, {}); }

  void on_report(JobId /*job*/, CaseReport report) override {
    cases_left_ = report.is_last ? 0 : cases_left_ - report.cases;
    for (auto& [signal, keys] : report.coverage) {
      std::unordered_set<std::int64_t>& covered = covered_[signal];
      std::erase_if(keys, [&](std::int64_t key) { return covered.contains(key); });
    }
    std::erase_if(report.coverage, [](const auto& each) { return each.second.empty(); });
    if (report.finding) {
      has_news_ = true;
      for (auto& [name, text] : report.finding->files) {
        if (name == "finding.json" || name == "report.md" || name == "repro.py") text = as_at_home(text);
      }
    }
    // Any order of the cases gives the same sums, so the plain reports of a stretch are added up by their
    // outcome.
    const bool continues = report.index == next_index_;
    if (!continues || !is_plain(report)) stretch_ = reports_.size() + (is_plain(report) ? 0 : 1);
    next_index_ = report.index + report.cases;
    if (!is_plain(report) || !add_to_stretch(report)) reports_.push_back(std::move(report));
  }

 private:
  /// With the coordinator's paths in place of those in the bundle and in this machine's cache.
  std::string as_at_home(const std::string& text) const {
    return replaced(replaced(text, files_.path().string(), ""), (cache_ / "").string(),
                    (home_cache_ / "").string());
  }

  void start(Message first) {
    // Another build may not mean the same by the rest.
    if (const std::string wanted = first.header.at("jostle"); wanted != jostle_identity())
      throw InputError("it has Jostle {}, and the run has {}", jostle_identity(), wanted);
    auto request = unpack<message::StartStation>(std::move(first));
    home_cache_ = request.cache;
    unpack_bundle(request, files_.path());
    LocalPool& pool = pool_.emplace(request.options.set(option::rank, rank_), threads_,
                                    [this](const std::string& note) { notes_.push_back(as_at_home(note)); });
    if (const std::string own = pool.build().identity(); own != request.target)
      throw InputError("it has {}, and the run tests {}", own, request.target);
    pool.prepare(request.support);
    pool.wait(*this, 0);
  }

  message::StationReply work(LocalPool& pool, message::Round round) {
    for (const auto& [signal, key] : round.covered) covered_[signal].insert(key);
    if (round.assignment) {
      message::RunShards& next = round.assignment->work;
      next.patterns.insert(next.patterns.begin(), patterns_.begin(), patterns_.end());
      patterns_.clear();
      for (const Shard& shard : next.shards) cases_left_ += shard.size();
      pool.assign(0, std::move(*round.assignment));
      since_assigned_ = {};
    }
    std::ranges::move(round.patterns, std::back_inserter(patterns_));

    has_news_ = false;
    const double seconds = round.seconds;
    for (const Stopwatch clock; cases_left_ > 0 && !is_lost_ && !has_news_ && clock.seconds() < seconds;) {
      throw_if_interrupted();
      // Waking for each case would take a few percent from the job.
      if (cases_left_ > few_cases) usleep(10'000);
      pool.wait(*this, seconds);
    }
    stretch_ = 0;
    return {.reports = std::exchange(reports_, {}),
            .busy = cases_left_ > 0,
            .lost = is_lost_,
            .shard_seconds = since_assigned_.seconds()};
  }

  bool add_to_stretch(const CaseReport& report) {
    const auto is_alike = [&](const CaseReport& each) {
      return each.skipped == report.skipped && each.matched == report.matched;
    };
    // Skipped cases go first, or a few among many would look as if the target had stopped answering.
    if (const auto first = reports_.begin() + static_cast<std::ptrdiff_t>(stretch_);
        !report.skipped.empty() && first != reports_.end() && std::none_of(first, reports_.end(), is_alike))
      reports_.insert(first, {.skipped = report.skipped, .index = first->index, .cases = 0});
    const std::span stretch = std::span(reports_).subspan(stretch_);
    const auto alike = std::ranges::find_if(stretch, is_alike);
    if (alike == stretch.end()) return false;
    alike->cases += report.cases;
    for (CaseReport& later : std::span(alike + 1, stretch.end())) later.index += report.cases;
    for (const auto& [name, amount] : report.counters) alike->counters[name] += amount;
    // The last of the stretch is recorded last.
    for (const auto& [name, state] : report.states) stretch.back().states[name] = state;
    return true;
  }

  int rank_;
  int threads_;
  Scratch files_;
  fs::path cache_ = fs::absolute(cache_folder());
  fs::path home_cache_ = cache_;
  std::optional<LocalPool> pool_;
  /// What the run has reached already, by signal.
  std::map<std::string, std::unordered_set<std::int64_t>> covered_;
  /// Those that the job has not heard of.
  FindingPatterns patterns_;
  std::int64_t cases_left_ = 0;
  Stopwatch since_assigned_;
  bool is_lost_ = false;

  std::vector<CaseReport> reports_;
  /// Where the last reports begin that are plain and leave no case out, and the case that follows them.
  std::size_t stretch_ = 0;
  std::int64_t next_index_ = 0;
  bool has_news_ = false;
  std::vector<std::string> notes_;
};

}  // namespace

std::string jostle_identity() { return fmt::format("{} (build {})", jostle_version, jostle_build); }

void serve_as_station(int rank, int threads) {
  Channel caller(STDIN_FILENO);
  delegate_interrupts(caller_has_gone);
  Station station(rank, threads);
  while (std::optional<Message> request = caller.receive()) {
    if (!caller.send(station.answer(std::move(*request)))) return;
  }
}

}  // namespace jostle
