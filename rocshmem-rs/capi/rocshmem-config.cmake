# find_package(rocshmem) gives roc::rocshmem, and roc::rocshmem_sim for kernels that are to run on the simulator.
get_filename_component(_rocshmem_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET roc::rocshmem)
  add_library(roc::rocshmem SHARED IMPORTED)
  set_target_properties(roc::rocshmem PROPERTIES
    IMPORTED_LOCATION "${_rocshmem_prefix}/lib/librocshmem_rs.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_rocshmem_prefix}/include")

  add_library(roc::rocshmem_sim INTERFACE IMPORTED)
  set_target_properties(roc::rocshmem_sim PROPERTIES
    INTERFACE_LINK_LIBRARIES roc::rocshmem
    INTERFACE_COMPILE_DEFINITIONS ROCSHMEM_SIM)
endif()

unset(_rocshmem_prefix)
