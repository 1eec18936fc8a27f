# ONNX's schemas, checker and shape inference, built from the sources that its Python package ships. conda-forge's
# libonnx lags behind the opsets that exporters write.
set(onnx_version 1.24.0)

# The tests and benchmarks import the package from here too.
set(onnx_root ${CMAKE_BINARY_DIR}/onnx)
if(NOT EXISTS ${onnx_root}/onnx-${onnx_version}.dist-info)
  file(REMOVE_RECURSE ${onnx_root})
  find_program(pip_python python3 REQUIRED NO_CACHE)
  # Builders of conda packages turn the index off.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PIP_NO_INDEX ${pip_python} -m pip install --quiet --no-deps
    --no-compile --only-binary :all: --root-user-action ignore --target ${onnx_root} onnx==${onnx_version}
    COMMAND_ERROR_IS_FATAL ANY)
endif()

set(onnx_generated ${CMAKE_BINARY_DIR}/generated/onnx-${onnx_version})
set(onnx_messages ${onnx_generated}/onnx/onnx-ml.pb.cc ${onnx_generated}/onnx/onnx-data.pb.cc
  ${onnx_generated}/onnx/onnx-operators-ml.pb.cc)
if(NOT EXISTS ${onnx_generated}/onnx/onnx-ml.pb.cc)
  file(MAKE_DIRECTORY ${onnx_generated})
  # A search by name would find the old one in a pip-installed PyTorch.
  get_target_property(protoc protobuf::protoc LOCATION)
  execute_process(COMMAND ${protoc} --cpp_out ${onnx_generated} onnx/onnx-ml.proto onnx/onnx-data.proto
    onnx/onnx-operators-ml.proto WORKING_DIRECTORY ${onnx_root} COMMAND_ERROR_IS_FATAL ANY)
endif()
set(ONNX_VERSION ${onnx_version})
string(REPLACE . ";" numbers ${onnx_version})
list(POP_FRONT numbers ONNX_VERSION_MAJOR ONNX_VERSION_MINOR ONNX_VERSION_PATCH)
configure_file(${onnx_root}/onnx/common/version.h.in ${onnx_generated}/onnx/common/version.h)

file(GLOB_RECURSE onnx_sources ${onnx_root}/onnx/*.cc)
list(FILTER onnx_sources EXCLUDE REGEX "/cpp2py_export\\.cc$")
add_library(jostle_onnx STATIC ${onnx_sources} ${onnx_messages})
# As system folders, these would come after the environment's, which has the headers of an older release.
target_include_directories(jostle_onnx PUBLIC ${onnx_root} ${onnx_generated})
target_compile_options(jostle_onnx PUBLIC --system-header-prefix=onnx/)
target_compile_definitions(jostle_onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_compile_options(jostle_onnx PRIVATE -w)
target_link_libraries(jostle_onnx PUBLIC protobuf::libprotobuf)
target_precompile_headers(jostle_onnx PRIVATE <onnx/defs/schema.h> <onnx/defs/function.h>)
