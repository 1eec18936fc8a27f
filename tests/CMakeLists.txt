find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
jostle_program(jostle-tests PCH tensor_pch SOURCES ${unit_tests} LINKS jostle_compiler GTest::gtest_main rapidcheck)

# ONNX Runtime with faults planted in it, for `--binary`.
add_library(faulty-onnxruntime MODULE faulty_onnxruntime.cpp)
target_include_directories(faulty-onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(faulty-onnxruntime PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faulty-onnxruntime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
