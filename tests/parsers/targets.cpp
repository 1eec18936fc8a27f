// libFuzzer targets for what Jostle parses itself. JOSTLE_PARSER names one, and run.py has their seeds. A
// reader may refuse its input with the error that it documents. Any other exception is a fault, like a
// sanitizer's report.
#include <cstdlib>
#include <fstream>

#include "campaign/known_file.hpp"
#include "graph/array_file.hpp"
#include "graph/case_file.hpp"
#include "graph/errors.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "model/data/classes.hpp"
#include "model/data/formats.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_file.hpp"
#include "model/data/mat_file.hpp"
#include "model/mutate/lexicon.hpp"
#include "model/network/preprocessing.hpp"
#include "model/semantics/phrases.hpp"
#include "process/elf.hpp"
#include "process/stack.hpp"
#include "protocol/fuzzer.hpp"
#include "protocol/job.hpp"

namespace jostle::model {
namespace {

/// In the current folder, which run.py makes for each target.
fs::path as_file(const char* name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

template <class Refusal = InputError>
void attempt(const std::function<void()>& read) {
  try {
    read();
  } catch (const Refusal&) {
    // As documented.
  }
}

void insist(bool holds) {
  if (!holds) std::abort();
}

void protocol(std::string_view bytes) {
  attempt<SystemError>([&] {
    while (const std::optional<Message> message = take_frame(bytes)) {
      insist(from_frame(to_frame(*message)).blobs == message->blobs);
      // Both ends turn any exception from a header's fields into an error that names it.
      attempt<std::exception>([&] { pack(unpack<CaseReport>(*message)); });
    }
  });
}

void read_ends(Dataset& data) {
  if (data.size() == 0) return;
  for (const std::int64_t index : {std::int64_t{0}, data.size() - 1})
    attempt<CorruptImage>([&] { insist(data.read_tensor(index).defined() || data.read(index).width > 0); });
}

void arrays(std::string_view bytes) {
  const fs::path file = as_file(bytes.starts_with("PK") ? "data.npz" : "data.npy", bytes);
  attempt([&] { read_ends(*open_image_array(file, {})); });
  attempt([&] { read_ordered_labels(file, 4, {}); });
  attempt([&] { read_mat_integers(file); });
  attempt([&] { read_ends(*open_cifar({file}, {})); });
}

void tables(std::string_view bytes) {
  const fs::path file =
      as_file(bytes.starts_with('[') || bytes.starts_with('{') ? "table.json" : "table.csv", bytes);
  attempt([&] { open_texts(file, {.has_texts = true})->read_sentence(0); });
  attempt([&] { read_file_labels(file, ".", {"./a.png", "./cats/b.jpg"}, {}); });
  attempt([&] { read_ordered_labels(file, 2, {}); });
  attempt([&] { read_class_list(file); });
  attempt([&] { read_synonyms(file); });
  attempt([&] { read_phrases(file, {"conv1", "conv2"}, {2, 3}); });
  fs::create_directory("wordnet");
  for (const char* name : {"wordnet/index.noun", "wordnet/index.adj"}) as_file(name, bytes);
  attempt([&] { read_synonyms("wordnet"); });
}

void settings(std::string_view bytes) {
  attempt([&] { read_known_file(as_file("known.toml", bytes)); });
  attempt([&] { read_record(fs::absolute(as_file("finding.json", bytes)).parent_path()); });
  attempt([&] { read_preprocessing("finding.json"); });
  attempt([&] { parse_duration(bytes); });
  parse_number(bytes);
  const std::string shown = printable(decode_text(bytes)) + one_line(bytes);
  insist(!mentions(shown, "\x1b") && printable(shown) == shown);
}

void binaries(std::string_view bytes) {
  if (!bytes.starts_with("\177ELF")) {
    crash_frames(bytes);
    bare_function_name(bytes);
    return;
  }
  const ElfFile file(as_file("library.so", bytes));
  file.named_functions();
  file.unwound_functions();
}

/// Without ONNX's checker, which is not Jostle's, and which runs in a job because it can crash.
void onnx_files(std::string_view bytes) {
  const fs::path file = as_file("model.onnx", bytes);
  attempt([&] { attempt<NoAnswer>([&] { read_case_inputs(file, read_model(file)); }); });
  attempt([&] { attempt<NoAnswer>([&] { from_proto(read_tensor(file)); }); });
  attempt([&] { attempt<NoAnswer>([&] { from_proto(read_model(file)); }); });
}

}  // namespace
}  // namespace jostle::model

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace jostle::model;
  static const auto target = [] {
    const std::map<std::string, void (*)(std::string_view)> targets{
        {"protocol", protocol}, {"arrays", arrays},     {"tables", tables},
        {"settings", settings}, {"binaries", binaries}, {"onnx", onnx_files}};
    const char* name = std::getenv("JOSTLE_PARSER");
    return targets.at(name != nullptr ? name : "protocol");
  }();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
