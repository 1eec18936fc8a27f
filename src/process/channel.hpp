// The framed protocol that every job and worker speaks. A frame is a count of parts, the length of each,
// then the parts, with every number a little-endian uint64. The first part is a JSON header.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace jostle {

struct Message {
  Json header;
  std::vector<std::string> blobs;
};

/// A child's end of the channel. It is not standard output, because targets print.
inline constexpr int child_descriptor = 3;

/// One end of a stream socket, which it owns.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// The channel to the parent. Also has the kernel kill this process when the parent dies.
  static Channel to_parent();

  /// False if the other end is closed.
  bool send(const Message& message) const;
  /// Waits for a message. Nothing once the other end is closed.
  std::optional<Message> receive();

  /// Reads what has arrived, waiting if nothing has. False if the other end is closed.
  bool read_some();
  /// The next message, if all of it has been read.
  std::optional<Message> take();
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::string received_;
};

}  // namespace jostle
