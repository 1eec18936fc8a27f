#include "model/network/network.hpp"

#include "base/random.hpp"
#include "model/data/dataset.hpp"
#include "model/network/function_engine.hpp"
#include "model/network/runtime_engine.hpp"
#include "setup/exports.hpp"

namespace jostle::model {

Network::Network(ModelFile file, Preprocessing given, std::unique_ptr<Tokenizer> reader,
                 const std::string& runner, Machine& machine, const HeadChoice& choose)
    : preprocessing(std::move(given)),
      tokenizer(std::move(reader)),
      path_(file.path),
      fingerprint_(is_function() ? fingerprint_of_model(path_)
                                 : fmt::format("{:016x}", stable_hash(file.proto.SerializeAsString()))),
      anatomy_(std::move(file.anatomy)),
      machine_(machine) {
  if (is_function()) {
    engine_ = std::make_unique<FunctionEngine>(path_, anatomy_.input_type, inputs_of(examples(16)), machine);
  } else {
    engine_ = std::make_unique<RuntimeEngine>(path_, file.proto, anatomy_,
                                              inputs_of(examples().slice(0, 0, 1)), machine);
  }
  engine_->head = choose(*this);
  const at::Tensor expected = confirm(examples()).logits;
  classes_ = expected.size(1);
  try {
    if (is_function()) throw Unsupported("it is a function");
    if (runner == "onnxruntime") throw Unsupported("--set engine={} was given", runner);
    start_interpreter(file, expected);
  } catch (const NoAnswer& error) {
    native_.reset();
    obstacle_ = error.what();
  }
  if (runner == "interpreter") interpreter("--set engine=interpreter");
  if (!machine.device.is_cpu() && !is_function()) interpreter("--device cuda");
}

bool Network::is_function() const { return names_callable(path_); }

void Network::start_interpreter(ModelFile& file, const at::Tensor& expected) {
  const at::Tensor rows = rows_of(examples());
  const Feed feed = feed_for(examples());
  native_ = std::make_unique<NativeEngine>(std::move(file.with_real_layers()), anatomy_, *engine_, rows, feed,
                                           machine_);
  const at::Tensor logits = native_->run(rows, feed, {}).logits;
  const auto largest = [](const at::Tensor& values) {
    return values.abs().nan_to_num().max().item<double>();
  };
  const auto differs = [&] {
    if (engine_->head == Head::values) return largest(logits - expected) > 0.01 * largest(expected);
    if (engine_->head == Head::labels) return largest(logits.sigmoid() - expected.sigmoid()) > 0.01;
    // Several independent sigmoids are no softmax, and then only the order of the scores must agree.
    return largest(logits.softmax(1) - expected.softmax(1)) > 0.01 &&
           predictions_of(logits) != predictions_of(expected);
  };
  if (logits.sizes() != expected.sizes() || (!anatomy_.is_narrow && differs()))
    throw Unsupported("its answer differs from ONNX Runtime's");
}

at::Tensor Network::examples(int count) const {
  Random random(0);
  if (tokenizer) {
    Names texts{"This is a very good book to read.",
                "I did not like the end of the film, and it was much too long."};
    const Names words = split(texts[0] + " " + texts[1], " ");
    for (int i = 2; i < count; ++i)
      texts.push_back(fmt::format("{} {} {}", random.pick(words), words[i], words[i + 1]));
    for (const std::string other = texts.front(); std::string& text : texts)
      text += tokenizer->takes_pairs() ? pair_break + other : "";
    return text_batch(texts);
  }
  at::Tensor noise =
      at::empty({count, preprocessing.height, preprocessing.width, preprocessing.channels}, at::kByte);
  for (int i = 0; i < count; ++i) {
    // Some are dark and some bright, so that it shows if their values get mixed.
    const auto [least, most] =
        i < 2 ? std::pair(i == 0 ? 1 : 60, i == 0 ? 60 : 254) : std::pair(12 * i, 12 * i + 40);
    for (std::uint8_t& value : std::span(noise[i].data_ptr<std::uint8_t>(), noise[i].numel()))
      value = random.between(least, most);
  }
  return noise;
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
  if (is_function()) throw InputError("{}: this needs a model's neurons, and a function shows none", name());
  if (taps.empty())
    throw InputError("{}: the model has no convolution or dense layer to observe", path_.string());
  taps_ = std::move(taps);
  engine_->observe(taps_);
  if (!native_) confirm(examples(), /*with_neurons=*/true);
  sizes_ = native_ ? native_->observe(taps_) : engine_->sizes;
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
  Pass pass = engine_->run(rows, feed_for(batch), with_neurons);
  // Taps change which kernels a narrow model gets.
  if (with_neurons && anatomy_.is_narrow)
    pass.logits = engine_->run(rows, feed_for(batch), /*with_neurons=*/false).logits;
  return pass;
}

at::Tensor Network::logits_in_bulk(const at::Tensor& batch) {
  return (native_ && !anatomy_.is_narrow ? run(batch) : engine_->run_in_bulk(rows_of(batch), feed_for(batch)))
      .logits;
}

std::vector<at::Tensor> Network::saliency(const at::Tensor& batch, const Slope& slope) const {
  try {
    if (native_) return native_->saliency(rows_of(batch), feed_for(batch), slope);
  } catch (const NoAnswer&) {
    // An operator that has no gradient leaves the search unaimed.
  }
  return std::vector<at::Tensor>(batch.size(0));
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
