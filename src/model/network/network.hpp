#pragma once

#include "model/network/engine.hpp"
#include "model/network/model_file.hpp"
#include "model/network/native_engine.hpp"
#include "model/network/preprocessing.hpp"
#include "model/network/tokenizer.hpp"

namespace jostle::model {

class Network;

/// Says what a model's scores stand for. It may ask the network only about its path, anatomy and engine.
using HeadChoice = std::function<Head(const Network&)>;

/// A model with its preprocessing or its tokenizer. The interpreter runs it where it can, and its `engine`
/// otherwise. For a 16-bit or quantised model the logits are always ONNX Runtime's, since the answer
/// that matters is the one that its kernels round to. Failures are InputErrors.
class Network {
 public:
  /// `reader` is null unless the model reads texts. `runner` is auto, interpreter or onnxruntime.
  Network(ModelFile file, Preprocessing given, std::unique_ptr<Tokenizer> reader, const std::string& runner,
          Machine& machine, const HeadChoice& choose);

  const fs::path& path() const { return path_; }
  std::string name() const { return model_name(path_); }
  const std::string& fingerprint() const { return fingerprint_; }
  const Anatomy& anatomy() const { return anatomy_; }
  /// The columns of its logits.
  std::int64_t classes() const { return classes_; }
  bool is_function() const;
  /// What it classifies: "image", "text" or "embedding".
  std::string noun() const {
    return tokenizer ? "text" : (preprocessing.is_vector() ? "embedding" : "image");
  }
  /// How its inputs are made, as JSON and in words.
  Json recipe() const { return tokenizer ? tokenizer->to_json() : preprocessing.to_json(); }
  std::string describe_inputs() const { return tokenizer ? tokenizer->describe() : preprocessing.describe(); }
  /// Published settings differ between images like CIFAR's and those like ImageNet's.
  bool has_large_images() const {
    return !preprocessing.is_vector() && std::max(preprocessing.height, preprocessing.width) > 64;
  }
  const Engine& engine() const { return *engine_; }
  /// Why the interpreter does not run it, or empty.
  const std::string& obstacle() const { return obstacle_; }
  /// For what only the interpreter can do, which is named as the `purpose`.
  const NativeEngine& interpreter(std::string_view purpose) const;
  /// How many inputs keep the machine busy.
  std::int64_t batch_size() const;

  /// Chooses what later passes record as neurons.
  void observe(std::vector<Tap> taps);
  const std::vector<Tap>& taps() const { return taps_; }
  const Shape& sizes() const { return sizes_; }

  /// `batch` is uint8 pixels [images, height, width, channels], a `text_batch`, or float32 inputs that need
  /// no preprocessing.
  Pass run(const at::Tensor& batch, const Query& query = {});
  /// The same in its engine alone.
  Pass confirm(const at::Tensor& batch, bool with_neurons = false);

  /// Only the logits, in whichever way is fastest for many inputs.
  at::Tensor logits_in_bulk(const at::Tensor& batch);
  /// As `NativeEngine::saliency`, for a `text_batch`. All are undefined without the interpreter.
  std::vector<at::Tensor> saliency(const at::Tensor& batch, const Slope& slope) const;
  Fed inputs_of(const at::Tensor& batch) const { return feed_for(batch)(rows_of(batch)); }
  /// Exactly what its engine is given for a batch of one.
  std::vector<at::Tensor> typed_inputs_of(const at::Tensor& batch) const {
    return engine_->typed(inputs_of(batch));
  }

  /// Only its scaling may change.
  Preprocessing preprocessing;
  const std::unique_ptr<Tokenizer> tokenizer;

 private:
  /// What the engines take: the batch itself, or the ids of its texts.
  at::Tensor rows_of(const at::Tensor& batch) const { return tokenizer ? tokenizer->ids_of(batch) : batch; }
  Feed feed_for(const at::Tensor& batch) const;
  /// The first two are the same for any count.
  at::Tensor examples(int count = 2) const;
  void start_interpreter(ModelFile& file, const at::Tensor& expected);

  fs::path path_;
  std::string fingerprint_;
  Anatomy anatomy_;
  Machine& machine_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<NativeEngine> native_;
  std::string obstacle_;
  std::int64_t classes_ = 0;
  std::vector<Tap> taps_;
  Shape sizes_;
};

}  // namespace jostle::model
