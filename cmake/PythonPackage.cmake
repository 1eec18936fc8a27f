# The extension module, and the layout of a wheel.

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()

# An ordinary Python cannot load a sanitized module.
if(SKBUILD OR (nanobind_FOUND AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize"))
  nanobind_add_module(_core NB_SUPPRESS_WARNINGS src/python/module.cpp)
  target_link_libraries(_core PRIVATE ${fronts})
  target_link_options(_core PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  target_compile_options(nanobind-static PRIVATE -w)
endif()

if(SKBUILD)
  install(TARGETS ${programs} DESTINATION jostle/bin)
  install(TARGETS _core DESTINATION jostle)
  install(PROGRAMS packaging/jostle DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
