find_package(CLI11 REQUIRED)
find_package(cpr REQUIRED)
find_package(fmt REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(inja REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(SQLiteCpp REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(Z3 CONFIG REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_program(JOSTLE_PYTHON python3 REQUIRED
  DOC "The Python whose onnxruntime is tested by default; a relative path starts from the programs' folder")

# Only ATen is used. Finding it directly, rather than through TorchConfig.cmake, accepts the copy inside a
# pip-installed PyTorch (put its `torch` folder on CMAKE_PREFIX_PATH) and needs no CUDA toolkit.
find_path(ATEN_INCLUDE_DIR ATen/ATen.h REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(C10_LIBRARY c10 REQUIRED)

add_library(jostle_common INTERFACE)
target_include_directories(jostle_common INTERFACE ${PROJECT_SOURCE_DIR}/src ${CMAKE_BINARY_DIR}/generated)
target_link_libraries(jostle_common INTERFACE fmt::fmt nlohmann_json::nlohmann_json)

add_library(jostle_tensors INTERFACE)
if(EXISTS ${ATEN_INCLUDE_DIR}/../version.py)
  # pip's headers lie beside those of another protobuf and fmt, which must not hide ours. As a system folder, theirs
  # would come after the environment's, which has another libtorch.
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/aten)
  target_include_directories(jostle_tensors INTERFACE ${CMAKE_BINARY_DIR}/aten)
  foreach(name ATen c10 torch)
    file(CREATE_LINK ${ATEN_INCLUDE_DIR}/${name} ${CMAKE_BINARY_DIR}/aten/${name} SYMBOLIC)
    target_compile_options(jostle_tensors INTERFACE --system-header-prefix=${name}/)
  endforeach()
  # Later releases of Clang name some of its templates otherwise than GCC, which built it.
  target_compile_options(jostle_tensors INTERFACE -fclang-abi-compat=17)
else()
  target_include_directories(jostle_tensors SYSTEM INTERFACE ${ATEN_INCLUDE_DIR})
endif()
target_link_libraries(jostle_tensors INTERFACE jostle_common ${TORCH_CPU_LIBRARY} ${C10_LIBRARY}
  jostle_onnx)

find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h REQUIRED)
find_library(CAPSTONE_LIBRARY capstone REQUIRED)
add_library(jostle_capstone INTERFACE)
target_include_directories(jostle_capstone SYSTEM INTERFACE ${CAPSTONE_INCLUDE_DIR})
target_link_libraries(jostle_capstone INTERFACE ${CAPSTONE_LIBRARY})

find_path(ELF_INCLUDE_DIR gelf.h REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)
add_library(jostle_elf INTERFACE)
target_include_directories(jostle_elf SYSTEM INTERFACE ${ELF_INCLUDE_DIR})
target_link_libraries(jostle_elf INTERFACE ${ELF_LIBRARY})

find_path(SECCOMP_INCLUDE_DIR seccomp.h REQUIRED)
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
add_library(jostle_seccomp INTERFACE)
target_include_directories(jostle_seccomp SYSTEM INTERFACE ${SECCOMP_INCLUDE_DIR})
target_link_libraries(jostle_seccomp INTERFACE ${SECCOMP_LIBRARY})

find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
add_library(jostle_data_formats INTERFACE)
target_include_directories(jostle_data_formats SYSTEM INTERFACE ${UTF8PROC_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(jostle_data_formats INTERFACE PNG::PNG ZLIB::ZLIB ${TURBOJPEG_LIBRARY} ${UTF8PROC_LIBRARY}
  ${ZIP_LIBRARY})

# A faster allocator for jobs. It would hide their heap from AddressSanitizer.
find_package(mimalloc CONFIG QUIET)
