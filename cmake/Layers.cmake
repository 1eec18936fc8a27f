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

# Most of a source's compile time goes on library templates that its neighbours use too, so sources are compiled
# together, in even units of at most this many. Larger units make a first build faster and an edit slower.
# A name that is private to a source must therefore be unique in its target. Every build has the same units, so a
# clash cannot pass CI.
function(jostle_compile_in_units target most_sources)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  math(EXPR units "(${count} - 1) / ${most_sources} + 1")
  math(EXPR size "(${count} - 1) / ${units} + 1")
  # Relocatable units name no checkout, so ccache shares them between clones.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${size} UNITY_BUILD_RELOCATABLE ON)
endfunction()

# Inlines only the smallest functions, which saves a quarter of the compile time of code that deals in strings and JSON.
function(jostle_inline_little target)
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm -inline-threshold=15 -mllvm -inlinehint-threshold=15>")
endfunction()

# A HOT layer is inlined as usual. A fuzzer's front is a layer of its own, since the main process links it.
function(jostle_layer folder)
  cmake_parse_arguments(ARG "HOT" "PCH" "LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/${folder}/front/")
  string(REPLACE / _ name ${folder})
  add_library(jostle_${name} STATIC ${sources})
  target_link_libraries(jostle_${name} PUBLIC ${ARG_LINKS})
  target_precompile_headers(jostle_${name} REUSE_FROM ${ARG_PCH})
  if(NOT ARG_HOT)
    jostle_inline_little(jostle_${name})
  endif()
  jostle_compile_in_units(jostle_${name} 32)
endfunction()

function(jostle_program name)
  cmake_parse_arguments(ARG "" "PCH" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  target_precompile_headers(${name} REUSE_FROM ${ARG_PCH})
  jostle_inline_little(${name})
  # The loader searches the libraries in turn for each symbol, and protobuf alone names some eighty.
  target_link_options(${name} PRIVATE LINKER:--as-needed)
endfunction()

function(jostle_use_job_allocator program)
  if(mimalloc_FOUND AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize")
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src/programs/job_allocator.cpp
      ${PROJECT_SOURCE_DIR}/src/programs/small_heap.cpp)
    target_link_libraries(${program} PRIVATE mimalloc)
  endif()
endfunction()
