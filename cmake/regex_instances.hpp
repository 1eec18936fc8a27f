// libstdc++'s compiler of regular expressions takes seconds to instantiate. This header is precompiled, so that only
// src/base/regex_instances.cpp does so.
#pragma once

#include <regex>

extern template class std::__detail::_Compiler<std::regex_traits<char>>;
