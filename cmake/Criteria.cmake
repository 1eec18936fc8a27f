# Lists the coverage criteria, so that each stands only in the source that defines it. See src/model/criteria/families.hpp.

file(GLOB criterion_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/model/criteria/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${criterion_sources})
set(criteria "")
foreach(source ${criterion_sources})
  file(READ ${source} text)
  string(REGEX MATCHALL "\nconst CriterionKind [a-z0-9]+_criterion" definitions "${text}")
  list(APPEND criteria ${definitions})
endforeach()
list(TRANSFORM criteria REPLACE ".* (.*)_criterion" "JOSTLE_CRITERION(\\1)\n")
list(SORT criteria)
list(JOIN criteria "" criteria)
file(CONFIGURE OUTPUT generated/model/criteria.inc CONTENT "${criteria}")
