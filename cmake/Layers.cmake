# Each folder under src/ is one library. Each reuses a precompiled header, and only the layers
# that handle tensors pay for ATen and ONNX.

function(jostle_precompiled_header name)
  cmake_parse_arguments(ARG "" "" "HEADERS;LINKS" ${ARGN})
  set(source ${CMAKE_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${name} OBJECT ${source})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  target_precompile_headers(${name} PRIVATE ${ARG_HEADERS})
endfunction()

function(jostle_layer name)
  cmake_parse_arguments(ARG "" "PCH" "LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(jostle_${name} STATIC ${sources})
  target_link_libraries(jostle_${name} PUBLIC ${ARG_LINKS})
  target_precompile_headers(jostle_${name} REUSE_FROM ${ARG_PCH})
endfunction()

function(jostle_program name)
  cmake_parse_arguments(ARG "" "PCH" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  target_precompile_headers(${name} REUSE_FROM ${ARG_PCH})
endfunction()
