#include "cli/options.hpp"

#include "cluster/cluster_pool.hpp"

namespace jostle {

std::string power_of_cluster(const std::string& address, const Circumstances& /*circumstances*/) {
  return lower_case(address) == local_cluster ? "" : "names a server";
}

std::string power_of_kept_corpus(const std::string& path, const Circumstances& circumstances) {
  const std::string power = may_bring_programs(path, circumstances);
  return power.empty() ? names_output(path, circumstances) : power;
}

Json as_cluster(const Given& given) {
  return as_name(given) == local_cluster ? as_name(given) : as_text(given);
}

}  // namespace jostle
