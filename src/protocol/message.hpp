// Every request and reply between Jostle's own processes is a struct. Its fields travel as the JSON header
// of a frame, with its name under "message". A struct that holds `Files` hands each to `for_each_folder`, and
// those travel as the frame's blobs.
#pragma once

#include "base/files.hpp"
#include "process/channel.hpp"

namespace jostle {

/// Inside a struct: names it as a message, and lists the fields that travel as JSON.
#define JOSTLE_MESSAGE(Type, ...)                         \
  static constexpr std::string_view message_name = #Type; \
  __VA_OPT__(NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(Type, __VA_ARGS__))

/// A path that travels as a list of bytes, since file names need not be UTF-8 and JSON strings must.
struct RawPath : fs::path {
  RawPath(fs::path plain = {}) : fs::path(std::move(plain)) {}  // NOLINT(google-explicit-constructor)
};
void to_json(Json& json, const RawPath& path);
void from_json(const Json& json, RawPath& path);

/// Moves the files to the end of a message.
void attach(Message& message, Files& files);
/// Takes those that were attached last.
Files detach(Message& message);

template <class Body>
std::vector<Files*> folders_of(Body& body) {
  std::vector<Files*> folders;
  const auto note = [&](Files& files) { folders.push_back(&files); };
  if constexpr (requires { body.for_each_folder(note); }) {
    body.for_each_folder(note);
  } else if constexpr (requires { note(body.files); }) {
    note(body.files);
  }
  return folders;
}

template <class Body>
Message pack(Body body) {
  Message message;
  if constexpr (!std::is_empty_v<Body>) message.header = body;
  message.header["message"] = Body::message_name;
  for (Files* files : folders_of(body)) attach(message, *files);
  return message;
}

std::string name_of(const Message& message);

template <class Body>
bool holds(const Message& message) {
  return name_of(message) == Body::message_name;
}

template <class Body>
Body unpack(Message message) {
  Body body;
  if constexpr (!std::is_empty_v<Body>) message.header.get_to(body);
  for (std::vector<Files*> folders = folders_of(body); !folders.empty(); folders.pop_back())
    *folders.back() = detach(message);
  return body;
}

}  // namespace jostle

/// An empty one is null.
template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};
