// Runs one scenario as one PE; ../header.rs starts the jobs. Usage: scenarios NAME [UNIQUE-ID PE N-PES]
#include "harness.hpp"

#include <dlfcn.h>

static void join(char **place) {
    rocshmem_uniqueid_t id = {};
    for (int at = 0; at < 16; ++at) id[at] = std::stoi(std::string(place[0]).substr(2 * at, 2), nullptr, 16);
    rocshmem_init_attr_t attr;
    rocshmem_set_attr_uniqueid_args(atoi(place[1]), atoi(place[2]), &id, &attr);
    if (rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attr) != ROCSHMEM_SUCCESS) exit(1);
}

int main(int argc, char **argv) {
    const std::string name = argc > 1 ? argv[1] : "";
    rocshmem_select_device();
    argc == 5 ? join(argv + 2) : rocshmem_init();

    Memory memory;
    memory.failed = static_cast<int *>(rocshmem_calloc(1, sizeof(int)));
    memory.words = static_cast<uint64_t *>(rocshmem_calloc(64, sizeof(uint64_t)));
    memory.dst = static_cast<byte *>(rocshmem_calloc(BUFFER_BYTES, 1));
    memory.src = static_cast<byte *>(rocshmem_calloc(BUFFER_BYTES, 1));
    rocshmem_barrier_all();

    if (name == "one-sided") {
        one_sided(memory);
    } else if (name == "collectives") {
        collectives(memory);
    } else if (name == "late-library" || name == "no-context") {
        void *library = dlopen((std::string(argv[0]) + "-late.so").c_str(), RTLD_NOW);
        reinterpret_cast<void (*)(Memory, bool)>(dlsym(library, "run_late"))(memory, name == "late-library");
        dlclose(library);
    } else {
        misuse(memory, name);
    }
    rocshmem_finalize();
    puts("passed");
}
