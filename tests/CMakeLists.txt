find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
jostle_program(jostle-tests PCH tensor_pch SOURCES ${unit_tests}
  LINKS jostle_compiler jostle_library jostle_model jostle_report GTest::gtest_main rapidcheck)
jostle_compile_in_units(jostle-tests 6)
add_dependencies(jostle-tests programs)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/vectors ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/vectors SYMBOLIC)

function(faulty_library name)
  add_library(${name} MODULE faulty_onnxruntime.cpp)
  target_include_directories(${name} SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} ${ARGN})
  target_compile_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endfunction()

# ONNX Runtime with faults planted in it, for `--binary`. The second has LLVM source coverage.
faulty_library(faulty-onnxruntime)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  faulty_library(profiled-onnxruntime -fprofile-instr-generate -fcoverage-mapping)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(parsers EXCLUDE_FROM_ALL)
endif()
