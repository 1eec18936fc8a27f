#include "model/front/sources.hpp"

#include "cli/output.hpp"
#include "model/front/options.hpp"
#include "model/front/requests.hpp"
#include "protocol/job.hpp"

namespace jostle {
namespace {

constexpr const char* clip = "hf:openai/clip-vit-base-patch32";
constexpr const char* mini_lm = "hf:sentence-transformers/all-MiniLM-L6-v2";

fs::path onnx_for(const Export& request, const std::string& python = "") {
  if (names_callers_object(request.source) ||
      (names_function(request.source) && takes_batch(request.source, python))) {
    if (!request.weights.empty() || !request.tokenizer.empty())
      throw InputError("{}: a function of a batch takes no --weights and no --tokenizer", request.source);
    return request.source;
  }
  const std::optional<fs::path> file = as_onnx(request.source);
  if (file && !request.weights.empty())
    throw InputError("{}: an ONNX file has its own weights, so it takes no --weights", file->string());
  return file ? *file : exported(request);
}

Style style_in(const fs::path& folder, bool trusts) {
  const auto network = [&](const std::string& part) {
    const std::array<std::string, 3> names{part + ".onnx", part + ".pth",
                                           part == "encoder" ? "vgg_normalised.pth" : "decoder.pth.tar"};
    const auto found = std::ranges::find_if(names, [&](const std::string& name) {
      std::error_code error;
      return fs::exists(folder / name, error);
    });
    if (found == names.end())
      throw InputError("--style {}: it holds no {}", folder.string(), fmt::join(names, " or "));
    return onnx_for({.source = folder / *found, .trust = trusts, .adain = part});
  };
  return {network("encoder"), network("decoder"), folder};
}

}  // namespace

std::optional<fs::path> fetched_embedder() {
  for (const char* name : {clip, mini_lm}) {
    if (std::optional<fs::path> found = find_export({.source = name, .embedding = true})) return found;
  }
  return std::nullopt;
}

/// CLIP where it can be had. Whichever was exported before saves asking the hub again.
fs::path usual_embedder() {
  if (const std::optional<fs::path> found = fetched_embedder()) return *found;
  print_note("lg needs a text embedder: CLIP (a download of 600 MB), or else MiniLM (90 MB).");
  try {
    return exported({.source = clip, .embedding = true});
  } catch (const InputError& error) {
    print_note(fmt::format("CLIP cannot be had, so MiniLM stands in. {}", one_line(error.what(), 200)));
    return exported({.source = mini_lm, .embedding = true});
  }
}

fs::path exported(const Export& request, bool again) {
  const auto check = [](const fs::path& model, const fs::path& probes) {
    Job(Options().set(option::fuzzer, "model")).ask(message::CheckPixels{model, probes});
  };
  return export_model(request, print_note, check, again);
}

Export export_request(const Options& given) {
  Export request{.source = given[option::model],
                 .weights = given[option::weights],
                 .tokenizer = given[option::tokenizer],
                 .trust = given[option::trust_code]};
  if (std::error_code error; fs::is_directory(request.tokenizer, error))
    request.tokenizer += "/tokenizer.json";
  for (const std::string& part : given[option::size]) {
    for (const std::string& side : split(lower_case(part), "x, ")) {
      const double pixels = parse_number(side).value_or(0);
      // A job says what is wrong with any other.
      if (pixels >= 1 && pixels <= 4096) request.size.push_back(static_cast<int>(pixels));
    }
  }
  return request;
}

Options resolve_models(Options given) {
  // A mistyped path must not show only after a download.
  if (std::error_code error; given.has(option::data) && !fs::exists(given[option::data], error) &&
                             names_hub_model(given[option::model]))
    throw InputError("{}: No such file or directory", given[option::data]);
  const bool trusts = given[option::trust_code];
  if (given.has(option::model))
    given.set(option::model, onnx_for(export_request(given), given[option::python]));
  if (Names others = given[option::against]; !others.empty()) {
    for (std::string& source : others)
      source = onnx_for({.source = source, .trust = trusts}, given[option::python]);
    given.set(option::against, others);
  }
  if (const auto source = given.find(option::baseline_model))
    given.set(option::baseline_model, onnx_for({.source = *source, .trust = trusts}, given[option::python]));
  if (const auto source = given.find(option::extractor))
    given.set(option::extractor, onnx_for({.source = *source, .trust = trusts}));
  if (given.has(option::style)) given.set(option::style, style_in(given[option::style], trusts));
  if (const auto source = given.find(option::embedder))
    given.set(option::embedder, onnx_for({.source = *source, .trust = trusts, .embedding = true}));
  return given;
}

}  // namespace jostle
