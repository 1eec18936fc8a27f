// Code coverage of a library that was not built for it. Each basic block starts with a breakpoint that notes
// the block and removes itself, so a block costs one signal and then nothing. The notes are shared between a
// worker and its copies, and so survive a crash.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace jostle {

/// Plants a breakpoint at each of the ascending `offsets` from `image`. Once for each process. Throws
/// InputError if the system forbids it.
void plant_breakpoints(std::uint8_t* image, std::span<const std::uint32_t> offsets);

/// Plants again the breakpoints that were hit since the last `take_hits`, as if they had not been.
void forget_hits();

/// The blocks that were hit since either call, as indices into the offsets. They are never reported again.
std::vector<std::uint32_t> take_hits();

/// Removes the breakpoints whose hits other copies of this process have taken.
void remove_taken_breakpoints();

}  // namespace jostle
