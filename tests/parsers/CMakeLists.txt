# For `./dev fuzz`. Only the readers are compiled again with the sanitizers. They come first on the link line, so
# they replace the layers' own objects.
set(flags -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined,fuzzer-no-link
  -fno-sanitize-recover=all)

file(GLOB readers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/model/data/*.cpp)
foreach(name base/text protocol/tunables process/channel process/elf process/stack protocol/finding protocol/message
    campaign/known_file base/toml_file graph/array_file graph/byte_stream graph/case_file
    graph/functions graph/model_file graph/proto model/mutate/lexicon model/network/preprocessing
    model/semantics/phrase_table)
  list(APPEND readers ${PROJECT_SOURCE_DIR}/src/${name}.cpp)
endforeach()
add_library(sanitized_readers OBJECT ${readers})
target_link_libraries(sanitized_readers PUBLIC jostle_model)
target_compile_options(sanitized_readers PUBLIC ${flags})
target_precompile_headers(sanitized_readers PRIVATE ${standard_headers} <ATen/ATen.h> <onnx/onnx_pb.h>)
set_target_properties(sanitized_readers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(jostle-fuzz targets.cpp)
target_link_libraries(jostle-fuzz PRIVATE sanitized_readers)
target_link_options(jostle-fuzz PRIVATE -fsanitize=address,undefined,fuzzer)
