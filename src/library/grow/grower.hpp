// Grows program files step by step: it draws a rule, runs the step in eager mode, and keeps what works.
#pragma once

#include "library/grow/expansion.hpp"

namespace jostle::library {

/// By dimension, the chance that a program draws on it. Each program leaves most out, which lets the rest
/// meet often enough to interact.
using Mixture = std::map<std::string, double>;

struct Grown {
  std::string text;
  /// Indices of the `Rules::groups` that it used.
  std::vector<std::size_t> groups;
};

class Grower {
 public:
  /// Whether a program with these features should not be made.
  using Avoids = std::function<bool(const std::set<std::string>& before, const std::set<std::string>& after)>;

  Grower(const Rules& rules, TryOut try_out);

  /// Its text is empty if no step worked.
  Grown grow(const Mixture& mixture, int steps, const Avoids& avoids, Random& random);
  /// Has the groups of a program that reached something new chosen more often.
  void reward(const Grown& grown);
  /// Has those of a program that the target does not support chosen less often.
  void discourage(const Grown& grown);

 private:
  struct Record {
    double tries = 0;
    double uses = 0;
    double rewards = 0;
  };

  Sketch begin(const Mixture& mixture, Random& random) const;
  std::size_t choose_group(const Sketch& sketch, Random& random) const;
  bool take_step(Sketch& sketch, const std::string& rule, const std::string& subject, const Avoids& avoids,
                 Random& random);
  std::string text_of(Sketch& sketch, Random& random) const;

  const Rules& rules_;
  TryOut try_out_;
  std::map<std::string, std::vector<std::size_t>> by_dimension_;
  std::vector<Record> records_;
  std::set<std::string> features_;
};

}  // namespace jostle::library
