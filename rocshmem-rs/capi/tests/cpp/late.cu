// A shared library that the scenarios load after rocshmem_init.
#include "harness.hpp"

__global__ void greet(Memory memory) { rocshmem_uint64_p(memory.words, 100 + rocshmem_my_pe(), next_pe()); }

extern "C" void run_late(Memory memory, bool with_context) {
    if (with_context) rocshmem_module_init();
    RUN(greet, 1, memory);
    rocshmem_barrier_all();
    EXPECT(rocshmem_uint64_g(memory.words, rocshmem_my_pe()) == 100u + previous_pe());
    verify(memory, __FILE__);
}
