#include "process/channel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/errors.hpp"

namespace jostle {
namespace {

constexpr std::size_t number_bytes = sizeof(std::uint64_t);

void append_number(std::string& frame, std::uint64_t number) {
  frame.append(reinterpret_cast<const char*>(&number), number_bytes);
}

std::uint64_t number_at(std::string_view frame, std::size_t index) {
  std::uint64_t number = 0;
  std::memcpy(&number, frame.data() + index * number_bytes, number_bytes);
  return number;
}

/// One byte, and two descriptors beside it.
struct DescriptorMessage {
  DescriptorMessage() = default;
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;
  ~DescriptorMessage() = default;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

std::string to_frame(const Message& message) {
  const std::string header = to_text(message.header);
  std::string frame;
  append_number(frame, 1 + message.blobs.size());
  append_number(frame, header.size());
  for (const std::string& blob : message.blobs) append_number(frame, blob.size());
  frame += header;
  for (const std::string& blob : message.blobs) frame += blob;
  return frame;
}

std::optional<Message> take_frame(std::string_view& bytes) {
  if (bytes.size() < number_bytes) return std::nullopt;
  const std::uint64_t parts = number_at(bytes, 0);
  if (parts == 0 || bytes.size() / number_bytes <= parts) return std::nullopt;
  std::size_t offset = (parts + 1) * number_bytes;
  std::size_t end = offset;
  for (std::size_t part = 1; part <= parts; ++part) {
    if (number_at(bytes, part) > bytes.size() - end) return std::nullopt;
    end += number_at(bytes, part);
  }

  Message message;
  for (std::size_t part = 1; part <= parts; ++part) {
    const std::string_view contents = bytes.substr(offset, number_at(bytes, part));
    if (part == 1) {
      message.header = Json::parse(contents, nullptr, /*allow_exceptions=*/false);
    } else {
      message.blobs.emplace_back(contents);
    }
    offset += contents.size();
  }
  bytes.remove_prefix(end);
  if (message.header.is_discarded()) throw SystemError("a message's header is not JSON");
  return message;
}

Message from_frame(std::string_view bytes) {
  std::optional<Message> message = take_frame(bytes);
  if (!message) throw SystemError("a message was cut short");
  return std::move(*message);
}

// With room from the start, where a worker's allocations land does not depend on how a message is split.
Channel::Channel(int descriptor) : descriptor_(descriptor) { received_.reserve(1 << 17); }

Channel::~Channel() { close(descriptor_); }

Channel Channel::to_parent() {
  if (fcntl(child_descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    throw InputError("this program is started by `jostle`, not by hand");
  }
  die_with_parent();
  const rlimit no_core_dumps{};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  return Channel(child_descriptor);
}

bool Channel::send(const Message& message) const {
  const std::string frame = to_frame(message);
  for (std::string_view unsent = frame; !unsent.empty();) {
    const ssize_t sent = ::send(descriptor_, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) unsent.remove_prefix(sent);
  }
  return true;
}

std::optional<Message> Channel::receive() {
  while (true) {
    if (std::optional<Message> message = take()) return message;
    if (!read_some()) return std::nullopt;
  }
}

bool Channel::read_some() {
  std::array<char, 1 << 16> chunk;
  const ssize_t size = read(descriptor_, chunk.data(), chunk.size());
  if (size > 0) received_.append(chunk.data(), size);
  return size > 0 || (size < 0 && errno == EINTR);
}

std::optional<Message> Channel::take() {
  std::string_view rest = received_;
  std::optional<Message> message = take_frame(rest);
  const std::size_t end = received_.size() - rest.size();
  received_.erase(0, end);
  // The room that one large model took would otherwise stay taken.
  if (end > (1 << 24)) received_.shrink_to_fit();
  return message;
}

bool Channel::send_descriptors(std::array<int, 2> descriptors) const {
  DescriptorMessage message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(descriptors)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), descriptors.data(), sizeof(descriptors));
  return sendmsg(descriptor_, &message.header, MSG_NOSIGNAL) == 1;
}

std::optional<std::array<int, 2>> Channel::receive_descriptors() const {
  DescriptorMessage message;
  if (recvmsg(descriptor_, &message.header, 0) != 1 || CMSG_FIRSTHDR(&message.header) == nullptr)
    return std::nullopt;
  std::array<int, 2> descriptors{};
  std::memcpy(descriptors.data(), CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof(descriptors));
  return descriptors;
}

void die_with_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before the line above took effect.
  pollfd parent{.fd = child_descriptor};
  if (poll(&parent, 1, 0) > 0) _exit(0);
}

}  // namespace jostle
