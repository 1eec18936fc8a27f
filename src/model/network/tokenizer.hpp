#pragma once

#include <mutex>
#include <unordered_set>

#include "model/network/pass.hpp"
#include "targets/worker.hpp"

namespace jostle::model {

/// Texts as a batch: int8 [texts, bytes], padded with zeros.
at::Tensor text_batch(std::span<const std::string> texts);
std::vector<std::string> texts_of(const at::Tensor& batch);
inline bool is_text_batch(const at::Tensor& batch) { return batch.scalar_type() == at::kChar; }
/// Two batches of any one kind as one.
at::Tensor concatenate(const at::Tensor& first, const at::Tensor& second);

/// Hugging Face's `tokenizers`, in a Python worker. Several threads may use it at once. Failures are
/// InputErrors.
class Tokenizer {
 public:
  struct Encoding {
    /// The side of a pair that each token is on stands above its lowest 32 bits.
    std::vector<std::int64_t> ids;
    /// The bytes of the text that the model reads.
    std::size_t begin;
    std::size_t end;
    /// For each token, if that was asked for: the byte at which it ends, or 0 if it stands for none.
    std::vector<std::size_t> ends;
  };

  /// With 0 for `most_tokens`, the model's input decides, or else the files beside `file`.
  Tokenizer(fs::path file, std::int64_t most_tokens, const Ports& ports);

  /// For a model that takes the texts themselves. Each byte passes for a token.
  explicit Tokenizer(bool of_pairs) : takes_pairs_(of_pairs) {}
  bool takes_pairs() const { return takes_pairs_; }

  std::vector<Encoding> encode(std::span<const std::string> texts, bool with_ends = false) const;
  /// The ids of a `text_batch`: int64 [texts, tokens], padded with -1.
  at::Tensor ids_of(const at::Tensor& batch) const;
  /// For rows of those. They are padded to the longest, or to the length that the model declares.
  Fed feed(const at::Tensor& ids) const;
  /// The words of its vocabulary, in lower case.
  const std::unordered_set<std::string>& words() const { return words_; }

  /// {"tokenizer", "most_tokens", "fingerprint"}.
  Json to_json() const;
  std::string describe() const;

 private:
  fs::path file_;
  std::string fingerprint_;
  std::vector<Port> ports_;
  /// Negative unless the model takes only one length.
  std::int64_t length_ = -1;
  bool takes_pairs_ = false;
  mutable std::mutex mutex_;
  std::unique_ptr<Worker> worker_;
  std::int64_t most_tokens_ = 0;
  std::int64_t pad_ = 0;
  bool pads_left_ = false;
  std::unordered_set<std::string> words_;
};

}  // namespace jostle::model
