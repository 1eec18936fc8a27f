// The framed protocol that every job and worker speaks. A frame is a count of parts, the length of each,
// then the parts, with every number a little-endian uint64. The first part is a JSON header.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <array>
#include "base/text.hpp"

namespace jostle {

struct Message {
  Json header;
  std::vector<std::string> blobs;
};

std::string to_frame(const Message& message);
/// Takes the first frame off `bytes`, if all of it is there. Throws SystemError if it is no frame.
std::optional<Message> take_frame(std::string_view& bytes);
/// For a frame that has travelled as a blob. Throws SystemError.
Message from_frame(std::string_view bytes);

/// A child's end of the channel. It is not standard output, because targets print.
inline constexpr int child_descriptor = 3;

/// One end of a stream socket, which it owns.
class Channel {
 public:
  explicit Channel(int descriptor);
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
  /// Hands over copies of two descriptors, between messages. False if the other end is closed.
  bool send_descriptors(std::array<int, 2> descriptors) const;
  std::optional<std::array<int, 2>> receive_descriptors() const;
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::string received_;
};

/// Has the kernel kill this process, whose channel is `child_descriptor`, when its parent dies.
void die_with_parent();

}  // namespace jostle
