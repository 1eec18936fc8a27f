// Models as people have them, converted to ONNX once. python/jostle/export does the converting.
#pragma once

#include "setup/environments.hpp"

namespace jostle {

struct Export {
  /// hf:NAME, timm:NAME, torchvision:NAME, or the absolute path of a folder, a file, or FILE.py:FUNCTION.
  std::string source;
  /// A file, or "random".
  std::string weights;
  std::string tokenizer;
  std::vector<int> size;
  /// Whether pickles, TorchScript, a .pt2 file and a hub's code may run.
  bool trust = false;
  /// Whether a text model's sentence embedding is wanted in place of its scores.
  bool embedding = false;
  /// "encoder" or "decoder" if the source holds the weights of that network of AdaIN.
  std::string adain;
};

bool names_hub_model(std::string_view source);

/// Whether it is FILE.py:NAME.
bool names_function(const std::string& source);

/// Whether it is python:NAME or module:NAME, a function or a `torch.nn.Module` of the Python that started
/// Jostle.
bool names_callers_object(std::string_view source);

/// Whether the source, once any that builds a model has been exported, is one that Python runs.
inline bool names_callable(const std::string& source) {
  return names_function(source) || names_callers_object(source);
}

/// Whether a source that `names_function` takes a batch, and so is a model itself. Where its text does not
/// show that, it is loaded in `python`, or if that is empty in the bundled one. Throws InputError.
bool takes_batch(const std::string& source, const std::string& python = "");

/// The ONNX file that the source is or holds, if it needs no converting. Throws InputError.
std::optional<fs::path> as_onnx(const std::string& source);

/// The model.onnx in the cache, unless a file that it was made from has changed since.
std::optional<fs::path> find_export(const Export& request);

/// Throws InputError unless Jostle gives the model the pixels that are in the .npz file of probes.
using PixelCheck = std::function<void(const fs::path& model, const fs::path& probes)>;

/// The same, after converting the source if need be, or in any case if `again`. Its labels, preprocessing and
/// tokenizer lie beside it. If the `check` fails, it has no preprocessing, and export.json has the
/// `pixel_error`. Throws InputError, SystemError or Interrupted.
fs::path export_model(const Export& request, const Say& say, const PixelCheck& check, bool again = false);

}  // namespace jostle
