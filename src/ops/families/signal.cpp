// Fourier transforms, and the windows that ONNX defines by function bodies.
#include "ops/families/families.hpp"
#include "ops/numeric.hpp"

namespace jostle {
namespace {

/// The transform of length `n` along `axis`. The last axis of `x` holds a real part, or both parts.
at::Tensor transform(const Call& call, const at::Tensor& x, std::int64_t axis, std::int64_t n, bool inverse) {
  require(x.size(-1) == 1 || x.size(-1) == 2, "the last axis must have size 1 or 2");
  require(n > 0, "the length must be positive");
  if (x.numel() == 0) throw Unspecified("the signal is empty");
  const bool real = x.size(-1) == 1;
  const bool one_sided = call.flag("onesided");
  require(!one_sided || real != inverse, "onesided needs a real signal or, when inverse, a complex spectrum");
  Shape shape = x.sizes().vec();
  shape[axis] = n;
  call.reserve(shape);
  const at::Tensor signal = real ? x.squeeze(-1) : at::view_as_complex(x.contiguous());
  at::Tensor y;
  if (one_sided) {
    y = inverse ? at::fft_irfft(signal, n, axis).unsqueeze(-1)
                : at::view_as_real(at::fft_rfft(signal, n, axis));
  } else {
    y = at::view_as_real(
        (inverse ? at::fft_ifft(signal, n, axis) : at::fft_fft(signal, n, axis)).resolve_conj());
  }
  if (!call.noise.active()) return y;
  // The angles reach n turns, and each is rounded. Every element feels the error on the whole signal.
  const Summation sum(call, n);
  const at::Tensor total = sum.factor(x).abs().sum({axis, -1}, true) / (inverse ? static_cast<double>(n) : 1);
  const double angle_error = static_cast<double>(n) * (call.type() == Type::float64 ? 0x1p-50 : 0x1p-21);
  return call.noise.absolute(y, total * (sum.relative_error() + angle_error));
}

/// Exporters give lists of one for the lengths, which the text asks to be scalars.
void allow_list_of_one(const Call& call, std::size_t index) {
  if (call.has(index) && call[index].dim() > 0) call.noise.allow_refusal();
}

Results dft(const Call& call) {
  const std::int64_t rank = call[0].dim();
  require(rank >= 2, "the input needs a signal axis");
  const std::int64_t axis = front_axis(call.has(2) ? call.scalar(2) : call.integer_or("axis", -2), rank);
  require(axis < rank - 1, "the last axis holds the parts of a number");
  for (const std::size_t index : {1, 2}) allow_list_of_one(call, index);
  const bool restores_real = call.flag("inverse") && call.flag("onesided");
  const std::int64_t usual = restores_real ? 2 * (call[0].size(axis) - 1) : call[0].size(axis);
  const std::int64_t length = call.has(1) ? call.scalar(1) : usual;
  if (restores_real && length > 0 && call[0].size(axis) > length / 2 + 1)
    throw Unspecified("dft_length and onesided disagree on how much of a long spectrum is used");
  return transform(call, call[0], axis, length, call.flag("inverse"));
}

void draw_dft(Draft& draft) {
  const Shape shape = draft.filled_subject(2);
  if (shape.back() > 2) throw Misfit("no complex numbers");
  const std::int64_t axis = draft.spelled(draft.random.between(0, std::ssize(shape) - 2), std::ssize(shape));
  const bool inverse = draft.flag("inverse");
  const bool one_sided = inverse == (shape.back() == 2) && draft.flag("onesided");
  const std::int64_t least = inverse && one_sided ? 2 * shape[front_axis(axis, std::ssize(shape))] - 3 : 0;
  draft.random.chance(0.4) ? draft.scalar(static_cast<double>(least + draft.size())) : draft.omit();
  draft.set("axis", axis);
  if (draft.schema.version >= 20 && draft.random.chance(0.8)) draft.scalar(static_cast<double>(axis));
}

Results stft(const Call& call) {
  // PyTorch's exporter leaves out the last axis of a real signal.
  if (call[0].dim() == 2) call.noise.allow_refusal();
  const at::Tensor signal = call[0].dim() == 2 ? call[0].unsqueeze(2) : call[0];
  require(signal.dim() == 3, "the signal must have rank 3");
  allow_list_of_one(call, 1);
  allow_list_of_one(call, 3);
  // Only onnx 1.24's text says that one frame then takes the whole signal.
  if (!call.has(2) && !call.has(3)) call.noise.allow_refusal();
  const std::int64_t step = call.scalar(1);
  const std::int64_t length = call.has(3) ? call.scalar(3) : (call.has(2) ? call[2].numel() : signal.size(1));
  require(!call.has(2) || call[2].sizes().equals({length}), "the window is not as long as a frame");
  require(step > 0 && length > 0 && length <= signal.size(1), "the frames do not fit the signal");
  const at::Tensor frames = signal.unfold(1, length, std::min(step, signal.size(1))).transpose(2, 3);
  return transform(call, call.has(2) ? frames * call[2].unsqueeze(1) : frames, 2, length, false);
}

void draw_stft(Draft& draft) {
  const Shape shape = draft.filled_subject(3, 3);
  if (shape.back() > 2) throw Misfit("no complex numbers");
  const std::int64_t length = draft.random.between(1, shape[1]);
  draft.scalar(static_cast<double>(draft.random.between(1, length)));
  const bool windowed = draft.random.chance(0.6);
  windowed ? draft.operand({length}) : draft.omit();
  if (!windowed || draft.random.chance(0.5)) draft.scalar(static_cast<double>(length));
  draft.set("onesided", shape.back() == 1 ? draft.random.between(0, 1) : 0);
}

void check_window_function(const Call& call) {
  require(call[0].dim() == 0, "size must be a scalar");
  if (call.scalar(0) < 1) throw Unspecified("the window is empty");
}

void draw_window_function(Draft& draft) {
  if (!is_float(draft.subject_value().type)) throw Misfit("an integer window is nearly all zero");
  draft.scalar(static_cast<double>(draft.size() + 1));
  draft.set("output_datatype", onnx_code(draft.subject_value().type));
  draft.flag("periodic");
  draft.maybe("alpha", draft.random.one_of({0.5, 0.75}));
  draft.maybe("beta", draft.random.one_of({0.5, 0.25}));
}

}  // namespace

Operators signal_operators() {
  const auto window = [](const char* name) {
    return with_check(name, check_window_function, draw_window_function, "Window", 0.05,
                      Operator::result_type);
  };
  return {
      {"DFT", Rounding::own, dft, draw_dft, "Fourier"},
      {"STFT", Rounding::own, stft, draw_stft, "Fourier"},
      window("BlackmanWindow"),
      window("HammingWindow"),
      window("HannWindow"),
  };
}

}  // namespace jostle
