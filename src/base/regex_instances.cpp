#include "base/regex_instances.hpp"

template class std::__detail::_Compiler<std::regex_traits<char>>;
