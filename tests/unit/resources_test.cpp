#include "process/resources.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "process/scratch.hpp"

namespace jostle {
namespace {

/// TOP in a file stands for the folder that they are all in.
Quota quota_with(Files files) {
  const Scratch scratch;
  const fs::path top = scratch.path() / "top";
  for (auto& [name, text] : files) text = replaced(text, "TOP", top.string());
  write_folder(top, files);
  return quota_of(top);
}

TEST(Resources, TheTightestOfNestedGroupsCounts) {
  const Quota quota =
      quota_with({{"cgroup", "0::/pods/pod:1/box\n"},
                  {"mountinfo", "30 25 0:26 / TOP/a\\040b rw shared:4 - cgroup2 cgroup2 rw\n"},
                  {"a b/pods/cpu.max", "800000 100000\n"},
                  {"a b/pods/memory.max", "1073741824\n"},
                  {"a b/pods/pod:1/cpu.max", "125000 50000\n"},
                  {"a b/pods/pod:1/box/cpu.max", "max 100000\n"},
                  {"a b/pods/pod:1/box/memory.max", "max\n"},
                  {"a b/pods/other/cpu.max", "1000 100000\n"}});
  EXPECT_EQ(quota.cores, 2.5);
  EXPECT_EQ(quota.memory_mb, 1024);
}

TEST(Resources, AContainerOfVersionOneSeesOnlyItsOwnGroup) {
  const Quota quota =
      quota_with({{"cgroup", "5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n"},
                  {"mountinfo",
                   "31 25 0:27 /docker/a TOP/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                   "32 25 0:28 /docker/a TOP/memory ro - cgroup cgroup rw,memory\n"
                   "33 25 0:28 /docker/b TOP/other ro - cgroup cgroup rw,memory\n"},
                  {"cpu/cpu.cfs_quota_us", "300000\n"},
                  {"cpu/cpu.cfs_period_us", "100000\n"},
                  {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
                  {"memory/memory.stat", "cache 5\nhierarchical_memory_limit 2147483648\n"},
                  {"other/memory.limit_in_bytes", "1048576\n"}});
  EXPECT_EQ(quota.cores, 3);
  EXPECT_EQ(quota.memory_mb, 2048);
}

TEST(Resources, WithoutALimitThereIsNone) {
  const Quota quota = quota_with({{"cgroup", "1:cpu:/\n"},
                                  {"mountinfo", "31 25 0:27 / TOP/cpu rw - cgroup cgroup rw,cpu\n"},
                                  {"cpu/cpu.cfs_quota_us", "-1\n"},
                                  {"cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_TRUE(std::isinf(quota.cores) && std::isinf(quota.memory_mb));
}

}  // namespace
}  // namespace jostle
