# Under pip, the compiler and the libraries are those of the conda environment that pip's Python belongs to, whether
# or not it has been activated.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.base_prefix, end='')" OUTPUT_VARIABLE environment)
if(NOT EXISTS ${environment}/include/ATen/ATen.h)
  message(FATAL_ERROR "Jostle is built inside the conda environment of its environment.yml, and ${environment} is "
    "another. See docs/installing.md.")
endif()
list(PREPEND CMAKE_PREFIX_PATH ${environment})
find_program(CMAKE_CXX_COMPILER clang++ HINTS ${environment}/bin)
# From site-packages/jostle/bin.
set(JOSTLE_PYTHON ../../../../../bin/python CACHE STRING "")
set(CMAKE_INSTALL_RPATH ${environment}/lib)
