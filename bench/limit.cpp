// The speed limit of any fuzzer on given cases: one process that only loads and runs each once, with
// optimisation on. Usage: jostle-limit LIBRARY CASE...
#include <malloc.h>

#include "graph/case_file.hpp"
#include "onnxruntime/runtime.hpp"
#include "process/child.hpp"

int main(int argc, char** argv) try {
  using namespace jostle;
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  Runtime runtime(argc > 1 ? argv[1] : "");
  std::vector<wire::Request> requests;
  for (int i = 2; i < argc; ++i) {
    const StoredCase stored = read_case(argv[i]);
    wire::Request request{.blobs = {stored.model}};
    for (const std::string& name : stored.graph.inputs) {
      const Tensor& input = stored.graph.leaves.at(name);
      request.inputs.push_back({onnx_code(input.type), input.shape()});
      request.blobs.push_back(to_bytes(input));
    }
    requests.push_back(std::move(request));
  }

  const double start = own_cpu_seconds();
  for (const wire::Request& request : requests) runtime.answer(request);
  fmt::print("{}\n", to_text({{"cases", requests.size()}, {"cpu_seconds", own_cpu_seconds() - start}}));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
