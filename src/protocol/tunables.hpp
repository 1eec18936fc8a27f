#pragma once

#include <set>

#include "protocol/message.hpp"
#include "protocol/options.hpp"

namespace jostle {

using SettingValues = std::map<std::string, std::string>;

/// A key of --set. It stands once, beside the code that reads it.
struct Tunable {
  std::string key;
  /// As a user would give it. Empty if the reader works it out. In "10|1000", `for_size` chooses.
  std::string fallback;
  std::string help;
  double lowest = 0;
  double highest = 1e12;
  JOSTLE_MESSAGE(Tunable, key, fallback, help)

  Tunable for_size(bool is_large) const;
  Tunable within(double least, double most) const { return {key, fallback, help, least, most}; }
};

/// The values of --set. Each reader gives the fallback if there is none, and throws InputError for one that
/// is out of range.
class Tunables {
 public:
  explicit Tunables(const SettingValues& given = {});

  bool has(const Tunable& tunable) const { return given_.contains(tunable.key); }
  /// These three take what holds `otherwise` for a tunable that has no fallback.
  double number(const Tunable& tunable, double otherwise = 0) const;
  std::int64_t count(const Tunable& tunable, std::int64_t otherwise = 0) const;
  bool flag(const Tunable& tunable, bool otherwise = false) const;
  std::string text(const Tunable& tunable) const;
  /// Its fallback, or one of the `others`.
  std::string choice(const Tunable& tunable, Names others) const;
  /// The items of "[1, 2]" or "a,b".
  Names words(const Tunable& tunable) const;
  std::vector<std::int64_t> counts(const Tunable& tunable) const;

  /// Every tunable that has been read, in order.
  const std::vector<Tunable>& read() const { return read_; }
  /// What was given and never read.
  SettingValues unread() const;
  /// Throws InputError for a key that is none of the `known`.
  void require_known(std::span<const Tunable> known) const;

 private:
  /// By keys in lower case, each as it was spelt and with its value.
  std::map<std::string, std::pair<std::string, std::string>> given_;
  mutable std::vector<Tunable> read_;
};

}  // namespace jostle
