# Compiles for aarch64 against the workspace's sysroot.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
get_filename_component(ORTBUILD_WORKSPACE "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
set(CMAKE_SYSROOT "${ORTBUILD_WORKSPACE}/sysroot")

set(CMAKE_FIND_ROOT_PATH "${ORTBUILD_WORKSPACE}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# Written by cross.sh.
set(CMAKE_C_COMPILER "${ORTBUILD_WORKSPACE}/bin/aarch64-linux-gnu-gcc")
set(CMAKE_CXX_COMPILER "${ORTBUILD_WORKSPACE}/bin/aarch64-linux-gnu-g++")
set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
unset(ENV{CUDAHOSTCXX}) # CMake would prefer it, and it does not know the sysroot.

# The host's Python runs the build, and its numpy has the same headers; Python's own differ.
set(Python_INCLUDE_DIR "${CMAKE_SYSROOT}/usr/include/python$ENV{ORTBUILD_PYTHON}")
set(PYTHON_INCLUDE_DIR "${Python_INCLUDE_DIR}")
