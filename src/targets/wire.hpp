// The conversation with a target's worker: a greeting, and then an answer to each request. These structs are
// the JSON headers of its frames. python/jostle/workers speaks it too, and may leave out what is at its
// default.
#pragma once

#include <map>

#include "process/channel.hpp"

namespace jostle::wire {

#define JOSTLE_WRITE_FIELD(field) \
  if (!is_brief || part.field != usual.field) json[#field] = part.field;
#define JOSTLE_READ_FIELD(field) \
  if (const auto found = json.find(#field); found != json.end()) found->get_to(part.field);
/// Lists the fields of a header. A brief one leaves out those that are at their defaults.
#define JOSTLE_HEADER(Type, ...)                           \
  inline Json header_of(const Type& part, bool is_brief) { \
    static const Type usual;                               \
    Json json = Json::object();                            \
    NLOHMANN_JSON_PASTE(JOSTLE_WRITE_FIELD, __VA_ARGS__)   \
    return json;                                           \
  }                                                        \
  inline void from_json(const Json& json, Type& part) { NLOHMANN_JSON_PASTE(JOSTLE_READ_FIELD, __VA_ARGS__) }

enum class Action : std::uint8_t {
  run,
  /// Compiles the model, and answers with what of it is not on the device that was asked for.
  place,
  /// Runs a model without inputs in the program that a rewriting tool folds constants with.
  evaluate,
  /// Loads the model, which every later request then runs.
  keep,
  warm_up,
  /// Sets a breakpoint at each of the 32-bit offsets in the blob.
  plant,
  /// Answers with the blocks that the last copy reached before it died.
  collect,
  serve_copies,
  exit,
};
NLOHMANN_JSON_SERIALIZE_ENUM(Action, {{Action::run, "run"},
                                      {Action::place, "place"},
                                      {Action::evaluate, "evaluate"},
                                      {Action::keep, "keep"},
                                      {Action::warm_up, "warm_up"},
                                      {Action::plant, "plant"},
                                      {Action::collect, "collect"},
                                      {Action::serve_copies, "serve_copies"},
                                      {Action::exit, "exit"}})

enum class Ending : std::uint8_t {
  done,
  /// The compiler refuses the model, and in the second case says that it lacks something.
  error,
  unsupported,
  /// The rest are never a case's fault. The adapter is wrong, its Python lacks what it needs, or the machine
  /// has let it down.
  adapter_fault,
  missing,
  broken,
};
NLOHMANN_JSON_SERIALIZE_ENUM(Ending, {{Ending::done, "done"},
                                      {Ending::error, "error"},
                                      {Ending::unsupported, "unsupported"},
                                      {Ending::adapter_fault, "adapter_fault"},
                                      {Ending::missing, "missing"},
                                      {Ending::broken, "broken"}})

struct Greeting {
  Ending ending = Ending::done;
  std::string message;
  std::string version;
  /// Whether it is Jostle's own program, and no Python.
  bool native = false;
  /// Whether it may be able to copy itself once it is warmed up.
  bool copies = false;

  /// The rest is what an adapter states.
  std::string library;
  std::vector<std::string> passes;
  std::vector<std::string> lacks;
  /// Those of `compile` or `transform` after the first, each with the Python type of its default.
  std::map<std::string, std::string> parameters;
  /// A hash of the modules and libraries that it has imported.
  std::string loaded_files;
  /// Whether it has the functions `load`, `placement`, `warm_up`, `transform` and `evaluate`.
  bool loads = false;
  bool places = false;
  bool warms_up = false;
  bool transforms = false;
  bool evaluates = false;
  /// That of the onnx that it has imported, or 0.
  int newest_opset = 0;
  /// Its text, as Python has decoded it.
  std::string source;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Greeting, ending, message, version, native, copies, library,
                                                passes, lacks, parameters, loaded_files, loads, places,
                                                warms_up, transforms, evaluates, newest_opset, source)

/// A tensor, whose data is the next blob and is laid out as `to_bytes` does, or a sequence of them. A map in
/// a sequence is a sequence of its keys and its values.
struct Value {
  /// ONNX's code.
  std::int64_t type = 0;
  std::vector<std::int64_t> shape;
  bool is_sequence = false;
  std::vector<Value> items;

  bool operator==(const Value&) const = default;
};
inline void to_json(Json& json, const Value& value) {
  if (value.is_sequence) {
    json["is_sequence"] = true;
    json["items"] = value.items;
  } else {
    json["type"] = value.type;
    json["shape"] = value.shape;
  }
}
inline void from_json(const Json& json, Value& part) {
  NLOHMANN_JSON_PASTE(JOSTLE_READ_FIELD, type, shape, is_sequence, items)
}

/// As `fresh_byte`, it leaves new memory as it is.
inline constexpr int unfilled = 0xff;

struct Request {
  Action action = Action::run;
  /// The model, and then the inputs' data.
  std::vector<std::string> blobs;
  /// If it is set, the model is in this file.
  std::string path;
  /// One set for each of the `runs`.
  std::vector<Value> inputs;
  int runs = 1;
  bool load_only = false;
  /// Whether to answer with the new blocks too.
  bool traced = false;
  int fresh_byte = unfilled;
  /// Whether it may use another heap than the C library's.
  bool small_heap = false;

  /// For an adapter.
  Json keywords = Json::object();
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  /// For ONNX Runtime's own workers.
  bool optimize = true;
  bool verbose = false;
  int threads = 1;
  std::map<std::string, std::string> config;
  /// Of the optimiser: basic, extended or all.
  std::string level = "all";
  bool memory_pattern = true;
  bool arena = true;
  bool parallel = false;
  /// All the `runs` are made this often, or until the time is up.
  int repeats = 1;
  double repeat_seconds = 0;

  bool operator==(const Request&) const = default;
};
JOSTLE_HEADER(Request, action, path, inputs, runs, load_only, traced, fresh_byte, small_heap, keywords,
              input_names, output_names, optimize, verbose, threads, config, level, memory_pattern, arena,
              parallel, repeats, repeat_seconds)

struct Answer {
  Ending ending = Ending::done;
  std::string message;
  /// An exception's own words, and those of what led to it.
  std::string causes;
  /// Where it failed: import, compile or run.
  std::string stage;
  std::vector<Value> outputs;
  /// From `transform`, in place of those: a label for each blob, which is a model.
  std::vector<std::string> models;
  std::vector<std::string> blobs;
  std::vector<std::uint32_t> blocks;
  /// The time that the compiler took.
  double seconds = 0;
  /// Whether it now serves copies.
  bool copies = false;
  /// How many different results the repeats gave. The `outputs` are those of one after another.
  int variants = 1;
};
JOSTLE_HEADER(Answer, ending, message, causes, stage, outputs, models, blocks, seconds, copies, variants)

/// For a `Request` or an `Answer`.
template <class Part>
Message to_message(Part part) {
  return {header_of(part, /*is_brief=*/false), std::move(part.blobs)};
}

/// Takes half the time to write and read. Only C++ knows the defaults.
template <class Part>
Message to_brief_message(Part part) {
  return {header_of(part, /*is_brief=*/true), std::move(part.blobs)};
}

template <class Part>
Part from_message(Message message) {
  auto part = message.header.get<Part>();
  part.blobs = std::move(message.blobs);
  return part;
}

}  // namespace jostle::wire
