#include "cli/options.hpp"

#include "cluster/cluster_pool.hpp"

namespace jostle {

std::string power_of_cluster(const std::string& address, const Circumstances& /*circumstances*/) {
  return lower_case(address) == local_cluster ? "" : "names a server";
}

Json as_cluster(const Given& given) {
  return as_name(given) == local_cluster ? as_name(given) : as_text(given);
}

}  // namespace jostle
