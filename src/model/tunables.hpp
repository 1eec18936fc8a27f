#pragma once

#include "protocol/tunables.hpp"

namespace jostle::model {

/// What a model's job reads of --set depends on its model, method and criterion, so it lists the keys that
/// have been declared. Several readers may each declare one key, with a fallback of their own.
inline std::vector<Tunable> declared_settings;

struct Setting : Tunable {
  Setting(std::string own_key, std::string usual, std::string text, double least = 0, double most = 1e12)
      : Tunable{std::move(own_key), std::move(usual), std::move(text), least, most} {
    declared_settings.push_back(*this);
  }
};

/// For counts that have no limit of their own.
inline constexpr double most_count = 1 << 20;

// Those that several files read.
inline const Setting layers_setting{"layers", "",
                                    "the layers that the criterion observes, counted from 0; by default all"};
inline const Setting criterion_mb{"criterion_mb", "448", "memory that the criterion's state may take", 1,
                                  1e6};
inline const Setting laps_setting{
    "laps", "", "dlfuzz, deepxplore, pgd, embedding: end the run after taking the seeds this often", 1,
    most_count};
inline const Setting mutations_setting{"mutations", "",
                                       "mutate: camera, nsgen or deephunter, and optionally the kinds to "
                                       "keep of it; for texts, embeddings and `score`, the kinds"};

}  // namespace jostle::model
