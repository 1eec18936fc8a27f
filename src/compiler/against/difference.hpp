// How far one value is from another.
#pragma once

#include "graph/tensor.hpp"

namespace jostle::against {

/// A few roundings of float32 explain it.
inline constexpr double trivial_error = 0x1p-19;

/// Each element's error is relative to its own size or, if that is less, the typical one, so that neither
/// zeros nor the huge numbers of a mask decide the whole. An integer's is 0 or 1.
struct Difference {
  double rms = 0;
  double peak = 0;
  /// The flat position of the `peak`.
  std::int64_t worst = 0;

  bool is_trivial() const { return peak <= trivial_error; }
};

/// What an attention mask becomes in float16 is as good as the original.
inline bool are_both_masked(double want, double got) { return want <= -1e8 && got <= -9000; }

/// The root mean square of the elements that are no mask's.
double typical_size(std::span<const double> values);

class Yardstick {
 public:
  /// Where `want` is NaN, anything is right.
  explicit Yardstick(const Tensor& want, bool excuses_masks = false);

  /// Both have as many elements as `want`.
  Difference between(const Tensor& base, const Tensor& other) const;
  Difference of(const Tensor& got) const { return between(want_, got); }

 private:
  Tensor want_;
  bool excuses_masks_;
  double typical_;
};

/// Set where `got` is NaN or infinite, and `want`, which has its shape, is finite.
at::Tensor lost_numbers(const Tensor& want, const Tensor& got);

/// Some evenly spread elements of a float value, by which to find its like quickly.
std::vector<double> sample_of(const Tensor& value);
/// About `Difference::rms`, for samples of values of one size.
double distance_between(std::span<const double> want, std::span<const double> got);

/// Such as "0.31%" or "2.4e-07".
std::string describe_share(double share);

}  // namespace jostle::against
