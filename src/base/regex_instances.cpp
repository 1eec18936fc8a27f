// See cmake/regex_instances.hpp.
#include <regex>

template class std::__detail::_Compiler<std::regex_traits<char>>;
