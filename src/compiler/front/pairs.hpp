// `check --against` and `reduce --against`.
#pragma once

#include "compiler/front/pair_requests.hpp"
#include "protocol/command.hpp"
#include "report/page.hpp"

namespace jostle {

/// A jostle.toml's `against` is for `fuzz model`.
OptionEntry against_option();
/// Whether that option is given.
bool names_pair(const Options& given);

ExitStatus check_pair(const Options& given, const Names& cases);
ExitStatus reduce_pair(const Options& given, const fs::path& path);

/// `reduced` may be null.
Page pair_page(const std::string& a, const std::string& b, const message::PairVerdict& verdict,
               const message::ReducedPair* reduced);

}  // namespace jostle
