# Included by ORT's project() call, so that the tree itself needs no change.
include_guard(GLOBAL)
get_filename_component(ORTBUILD_WORKSPACE "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)

# No path of the workspace may reach the binaries: not as a run path, and not through __FILE__,
# whether the compiler sees absolute paths or ccache's relative ones. The last match wins.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 8)
  file(RELATIVE_PATH ortbuild_binary_dir "${ORTBUILD_WORKSPACE}" "${CMAKE_BINARY_DIR}")
  foreach(ortbuild_prefix "${ORTBUILD_WORKSPACE}" ../.. "${CMAKE_BINARY_DIR}" "../../${ortbuild_binary_dir}")
    add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX,ASM>:-ffile-prefix-map=${ortbuild_prefix}/=>")
  endforeach()
endif()

# Some of MLAS's assembly files do not say that they need no executable stack, which glibc 2.41 refuses.
add_link_options("$<HOST_LINK:LINKER:-z$<COMMA>noexecstack>")

# Without those run paths, a program that links libonnxruntime.so must be told where NVIDIA's libraries are.
string(REPLACE ":" ";" ortbuild_nvidia_homes "$ENV{ORTBUILD_NVIDIA_HOMES}")
foreach(ortbuild_home IN LISTS ortbuild_nvidia_homes)
  add_link_options("$<HOST_LINK:LINKER:-rpath-link=${ortbuild_home}/lib64:${ortbuild_home}/lib>")
endforeach()

# Before glibc 2.34, one dependency's search for threads leaves this behind for the others. They would get
# -pthread from the second configure on, so a resumed build would compile its CUDA provider all over again.
unset(THREADS_HAVE_PTHREAD_ARG CACHE)

# ORT ships the code that flatc generates, and upstream's own mobile builds go without the program.
if(EXISTS "${CMAKE_SOURCE_DIR}/deps.txt")
  set(FLATBUFFERS_BUILD_FLATC OFF CACHE BOOL "" FORCE)
endif()

# Old releases use FindPythonLibs, which does not look behind a virtual environment.
if(PYTHON_EXECUTABLE AND NOT CMAKE_CROSSCOMPILING AND NOT EXISTS "${CMAKE_SOURCE_DIR}/deps.txt")
  execute_process(OUTPUT_VARIABLE ortbuild_python OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND "${PYTHON_EXECUTABLE}" -c
      "import sysconfig\nfor name in 'INCLUDEPY', 'LIBPL', 'LDLIBRARY': print(sysconfig.get_config_var(name), end=';')")
  list(POP_FRONT ortbuild_python PYTHON_INCLUDE_DIR ortbuild_libraries ortbuild_library)
  if(EXISTS "${ortbuild_libraries}/${ortbuild_library}")
    set(PYTHON_LIBRARY "${ortbuild_libraries}/${ortbuild_library}")
  else()
    list(APPEND CMAKE_LIBRARY_PATH "${ortbuild_libraries}/../..")
  endif()
endif()
