// Handles and constants. All are enumerators, which the host and kernels can use alike.
#pragma once

namespace rocshmem {

/// A team. The low byte is one more than its slot, for kernels; the rest is its handle in the C library.
enum rocshmem_team_t : unsigned long long {
    ROCSHMEM_TEAM_INVALID = 0,
    ROCSHMEM_TEAM_WORLD = 0x101,
    ROCSHMEM_TEAM_SHARED = 0x202,
};

/// A context holds no resources. It is the handle of the team in which its PE numbers count.
enum rocshmem_ctx_t : unsigned long long {
    ROCSHMEM_CTX_INVALID = 0,
    ROCSHMEM_CTX_DEFAULT = ROCSHMEM_TEAM_WORLD,
};

enum ROCSHMEM_STATUS { ROCSHMEM_SUCCESS, ROCSHMEM_ERROR };

// These have <shmem.h>'s values. No comparison equals a signal operator, so a mix-up is a named fault.
enum rocshmem_cmps {
    ROCSHMEM_CMP_EQ = 1,
    ROCSHMEM_CMP_NE,
    ROCSHMEM_CMP_GT,
    ROCSHMEM_CMP_GE,
    ROCSHMEM_CMP_LT,
    ROCSHMEM_CMP_LE,
};
enum ROCSHMEM_SIGNAL_OPS { ROCSHMEM_SIGNAL_SET = 16, ROCSHMEM_SIGNAL_ADD };

// Every call is safe from any thread and every context is alike, so these change nothing.
enum rocshmem_thread_ops {
    ROCSHMEM_THREAD_SINGLE,
    ROCSHMEM_THREAD_FUNNELED,
    ROCSHMEM_THREAD_WG_FUNNELED,
    ROCSHMEM_THREAD_SERIALIZED,
    ROCSHMEM_THREAD_MULTIPLE,
};
enum {
    ROCSHMEM_CTX_ZERO = 0,
    ROCSHMEM_CTX_NOSTORE = 1,
    ROCSHMEM_CTX_SERIALIZED = 2,
    ROCSHMEM_CTX_WG_PRIVATE = 4,
    ROCSHMEM_CTX_SHARED = 8,
};
enum rocshmem_team_configs { ROCSHMEM_TEAM_DEFAULT_CONFIGS, ROCSHMEM_TEAM_NUM_CONTEXTS };
struct rocshmem_team_config_t {
    int num_contexts;
};

}  // namespace rocshmem
