#include "cli/model_sources.hpp"

#include "campaign/job.hpp"
#include "cli/commands.hpp"

namespace jostle {
namespace {

constexpr const char* clip = "hf:openai/clip-vit-base-patch32";
constexpr const char* mini_lm = "hf:sentence-transformers/all-MiniLM-L6-v2";

Export plain_request(const CLI::App& app, const std::string& option, const std::string& source) {
  return {.source = names_hub_model(source) ? source : absolute_path(option, source),
          .trust = flag_of(app, "--trust-code")};
}

fs::path onnx_for(const Export& request) {
  const std::optional<fs::path> file = as_onnx(request.source);
  if (file && !request.weights.empty())
    throw InputError("{}: an ONNX file has its own weights, so it takes no --weights", file->string());
  return file ? *file : exported(request);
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

Json style_in(const CLI::App& app, const fs::path& folder) {
  Json style{{"paintings", folder}};
  for (const std::string part : {"encoder", "decoder"}) {
    const std::array<std::string, 3> names{part + ".onnx", part + ".pth",
                                           part == "encoder" ? "vgg_normalised.pth" : "decoder.pth.tar"};
    const auto found = std::ranges::find_if(names, [&](const std::string& name) {
      std::error_code error;
      return fs::exists(folder / name, error);
    });
    if (found == names.end())
      throw InputError("--style {}: it holds no {}", folder.string(), fmt::join(names, " or "));
    style[part] = onnx_for({.source = folder / *found, .trust = flag_of(app, "--trust-code"), .adain = part});
  }
  return style;
}

}  // namespace

std::optional<fs::path> fetched_embedder() {
  for (const char* name : {clip, mini_lm}) {
    if (std::optional<fs::path> found = find_export({.source = name, .embedding = true})) return found;
  }
  return std::nullopt;
}

fs::path exported(const Export& request, bool again) {
  const auto check = [](const fs::path& model, const fs::path& probes) {
    Job(Json{{"fuzzer", "model"}})
        .ask({{"action", "check-pixels"}, {"path", path_to_json(model)}, {"probes", path_to_json(probes)}});
  };
  return export_model(request, print_note, check, again);
}

std::string absolute_path(const std::string& option, const std::string& path) {
  if (path.empty()) throw InputError("{} is empty", option);
  const fs::path whole = fs::absolute(path);
  // Through a link, ".." leads elsewhere than it seems to.
  std::error_code error;
  const bool is_plain = fs::equivalent(whole, whole.lexically_normal(), error);
  std::string text = is_plain ? whole.lexically_normal() : whole;
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return text;
}

void add_source_options(CLI::App& app) {
  for (CLI::Option* option :
       {add_text(app, "--weights", "FILE", "A state_dict or safetensors file for the model, or `random`"),
        add_text(app, "--tokenizer", "PATH", "A text model's tokenizer.json, if it is not beside the model"),
        app.add_flag("--trust-code",
                     "Let TorchScript, a .pt2 file, pickled objects and a hub's own code run while a model "
                     "is converted")})
    option->group("Model");
}

Export export_request(const CLI::App& app, const std::string& option, const std::string& source) {
  Export request = plain_request(app, option, source);
  if (const auto weights = text_of(app, "--weights"))
    request.weights = *weights == "random" ? *weights : absolute_path("--weights", *weights);
  if (const auto tokenizer = text_of(app, "--tokenizer")) {
    const fs::path path = absolute_path("--tokenizer", *tokenizer);
    std::error_code error;
    request.tokenizer = fs::is_directory(path, error) ? path / "tokenizer.json" : path;
  }
  for (const std::string& part : list_of(app, "--size")) {
    for (const std::string& side : split(lower_case(part), "x, ")) {
      const double pixels = parse_number(side).value_or(0);
      // A job says what is wrong with any other.
      if (pixels >= 1 && pixels <= 4096) request.size.push_back(static_cast<int>(pixels));
    }
  }
  return request;
}

void resolve_models(const CLI::App& app, Json& options) {
  for (const std::string option : {"MODEL", "--model"}) {
    if (const auto source = text_of(app, option))
      options["model"] = onnx_for(export_request(app, option, *source));
  }
  for (const std::string& source : list_of(app, "--against"))
    options["against"].push_back(onnx_for(plain_request(app, "--against", source)));
  if (const auto source = text_of(app, "--extractor"))
    options["extractor"] = onnx_for(plain_request(app, "--extractor", *source));
  if (const auto folder = text_of(app, "--style"))
    options["style"] = style_in(app, absolute_path("--style", *folder));
  if (const auto source = text_of(app, "--embedder")) {
    Export request = plain_request(app, "--embedder", *source);
    request.embedding = true;
    options["embedder"] = onnx_for(request);
  } else if (contains(names_of(app, "--criterion"), "lg") && options.contains("model") &&
             app.get_name() != "neurons") {
    options["embedder"] = usual_embedder();
  }
}

}  // namespace jostle
