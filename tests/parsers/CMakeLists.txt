# For `./dev fuzz`, which builds it with the `fuzz` preset.
add_executable(jostle-fuzz targets.cpp)
target_link_libraries(jostle-fuzz PRIVATE jostle_model)
target_link_options(jostle-fuzz PRIVATE -fsanitize=fuzzer)
