#pragma once

#include <functional>

#include "campaign/pool.hpp"
#include "campaign/store.hpp"

namespace jostle {

/// Hears what a campaign does. The store holds each thing before the observer is told.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_start(const Store& store, const std::string& pool) = 0;
  virtual void on_finding(const Store& store, const Finding& finding) = 0;
  /// Called a few times a second.
  virtual void on_progress(const Store& store) = 0;
};

/// Has the pool run shards until the budget is spent or the process is interrupted. A case that is cut short
/// is run again on resume. `other_cpu_seconds` is that of what serves the jobs, such as a server.
/// The run's fact `abort` is set until this returns. `is_complete` then says whether it ran out of cases, and
/// not of time.
void run_campaign(Store& store, JobPool& pool, const Budget& budget, Observer& observer,
                  const std::function<double()>& other_cpu_seconds);

}  // namespace jostle
