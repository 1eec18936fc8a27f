// The user's home folder names the user, so what is made for others to read has `~` in its place.
#pragma once

#include <string>

namespace jostle {

/// `text` with `~` wherever a path starts with the home folder.
std::string without_home(std::string text);

}  // namespace jostle
