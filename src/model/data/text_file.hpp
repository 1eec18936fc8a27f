// Users' text files, in UTF-8 with plain line ends. Failures are InputErrors that name the file.
#pragma once

#include <fstream>

#include "base/files.hpp"

namespace jostle::model {

std::string read_text(const fs::path& path);

/// The same for a file of any size, in pieces of about a megabyte that end between characters.
class TextPieces final : public std::streambuf {
 public:
  explicit TextPieces(const fs::path& path) : path_(path), file_(open_to_read(path)) {}

  bool is_over() const { return file_.eof(); }
  std::string next();

 protected:
  int underflow() override;

 private:
  void read(std::string& bytes, std::size_t count);

  fs::path path_;
  std::ifstream file_;
  /// That of the first piece. Later ones have no mark to tell UTF-16 by.
  std::string encoding_;
  std::string piece_;
};

}  // namespace jostle::model
