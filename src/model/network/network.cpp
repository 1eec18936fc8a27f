#include "model/network/network.hpp"

#include "base/random.hpp"

namespace jostle::model {

Network::Network(ModelFile file, Preprocessing given, std::unique_ptr<Tokenizer> reader,
                 const std::string& engine, Machine& machine)
    : preprocessing(std::move(given)),
      tokenizer(std::move(reader)),
      path_(file.path),
      fingerprint_(fmt::format("{:016x}", stable_hash(file.proto.SerializeAsString()))),
      anatomy_(std::move(file.anatomy)),
      machine_(machine),
      runtime_(path_, file.proto, anatomy_, inputs_of(examples().slice(0, 0, 1)), machine) {
  const at::Tensor expected = confirm(examples()).logits;
  classes_ = expected.size(1);
  try {
    if (engine == "onnxruntime") throw Unsupported("--set engine={} was given", engine);
    const at::Tensor rows = rows_of(examples());
    const Feed feed = feed_for(examples());
    native_ = std::make_unique<NativeEngine>(std::move(file.with_real_layers()), anatomy_, runtime_.output(),
                                             runtime_.gives_probabilities(), rows, feed, machine);
    const at::Tensor logits = native_->run(rows, feed, {}).logits;
    const auto differs = [&] {
      return (logits.softmax(1) - expected.softmax(1)).abs().nan_to_num().max().item<double>() > 0.01;
    };
    // Several independent sigmoids are no softmax, and then only the order of the scores must agree.
    if (logits.sizes() != expected.sizes() ||
        (!anatomy_.is_narrow && differs() && predictions_of(logits) != predictions_of(expected)))
      throw Unsupported("its answer differs from ONNX Runtime's");
  } catch (const NoAnswer& error) {
    native_.reset();
    obstacle_ = error.what();
  }
  if (engine == "interpreter") interpreter("--set engine=interpreter");
  if (!machine.device.is_cpu()) interpreter("--device cuda");
}

at::Tensor Network::examples() const {
  if (tokenizer)
    return text_batch(
        std::array<std::string, 2>{"This is a very good book to read.",
                                   "I did not like the end of the film, and it was much too long."});
  Image noise(2 * preprocessing.height, preprocessing.width, preprocessing.channels);
  Random random(0);
  // One is dark and one is bright, so that it shows if their values get mixed.
  for (std::size_t i = 0; i < noise.values.size(); ++i)
    noise.values[i] = 2 * i < noise.values.size() ? random.between(1, 60) : random.between(60, 254);
  return view_of(noise).reshape({2, preprocessing.height, preprocessing.width, -1}).clone();
}

const NativeEngine& Network::interpreter(std::string_view purpose) const {
  if (!native_)
    throw InputError("{}: {} needs the interpreter, which cannot run this model: {}", path_.string(), purpose,
                     obstacle_);
  return *native_;
}

std::int64_t Network::batch_size() const {
  const std::int64_t chunk = native_ ? std::max<std::int64_t>(native_->chunk(), 4) : 8;
  // Two turns for each thread, so that the faults of one batch are enough to shrink side by side.
  return machine_.device.is_cpu() ? 2 * chunk * std::max(machine_.pool.size(), 2) : chunk;
}

void Network::observe(std::vector<Tap> taps) {
  if (taps.empty())
    throw InputError("{}: the model has no convolution or dense layer to observe", path_.string());
  taps_ = std::move(taps);
  runtime_.observe(taps_);
  if (!native_) confirm(examples(), /*with_neurons=*/true);
  sizes_ = native_ ? native_->observe(taps_) : runtime_.sizes();
}

Feed Network::feed_for(const at::Tensor& batch) const {
  if (tokenizer) return std::bind_front(&Tokenizer::feed, tokenizer.get());
  if (batch.scalar_type() == at::kByte)
    return [this](const at::Tensor& pixels) { return Fed{{preprocessing.apply(pixels)}}; };
  const Shape shape = preprocessing.input_shape(-1);
  if (batch.numel() != -batch.size(0) * c10::multiply_integers(shape))
    throw InputError("{}: the data's rows are no pixels, and do not have the size of the model's input",
                     path_.string());
  return [shape](const at::Tensor& inputs) { return Fed{{inputs.reshape(shape)}}; };
}

Pass Network::confirm(const at::Tensor& batch, bool with_neurons) {
  const at::Tensor rows = rows_of(batch);
  Pass pass = runtime_.run(rows, feed_for(batch), with_neurons);
  // Taps change which kernels a narrow model gets.
  if (with_neurons && anatomy_.is_narrow)
    pass.logits = runtime_.run(rows, feed_for(batch), /*with_neurons=*/false).logits;
  return pass;
}

std::vector<at::Tensor> Network::saliency(const at::Tensor& batch,
                                          std::span<const std::int64_t> labels) const {
  try {
    if (native_) return native_->saliency(rows_of(batch), feed_for(batch), labels);
  } catch (const NoAnswer&) {
    // An operator that has no gradient leaves the search unaimed.
  }
  return std::vector<at::Tensor>(labels.size());
}

Pass Network::run(const at::Tensor& batch, const Query& query) try {
  const bool needs_insides = query.objective || query.detail != Detail::logits;
  if (query.objective || query.detail == Detail::scaled) interpreter("a gradient");
  if (!native_ || (anatomy_.is_narrow && !needs_insides)) return confirm(batch, needs_insides);
  Pass pass = native_->run(rows_of(batch), feed_for(batch), query);
  if (anatomy_.is_narrow) pass.logits = confirm(batch).logits;
  return pass;
} catch (const NoAnswer& error) {
  throw InputError("{}: {}{}", path_.string(), error.what(),
                   query.objective ? "" : "; try --set engine=onnxruntime");
}

}  // namespace jostle::model
