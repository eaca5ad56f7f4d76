// Host calls: joining and leaving a job, memory, teams and contexts.
//
// A call that fails prints the PE, the call and the cause, and ends the job. Only those that return
// `int` or a pointer can also return failure.
#pragma once

#include <array>

namespace rocshmem {

#define ROCSHMEM_UNIQUE_ID_BYTES 128
using rocshmem_uniqueid_t = std::array<uint8_t, ROCSHMEM_UNIQUE_ID_BYTES>;

struct rocshmem_init_attr_t {
    int32_t rank, nranks;
    rocshmem_uniqueid_t uid;
    /// The address of an `MPI_Comm`.
    void *mpi_comm;
};

constexpr unsigned ROCSHMEM_INIT_WITH_MPI_COMM = 0, ROCSHMEM_INIT_WITH_UNIQUEID = 1;

namespace detail {
extern "C" {
void rocshmem_rs_init_launched();
int rocshmem_rs_init_attr(unsigned flags, const rocshmem_init_attr_t *attr);
int rocshmem_rs_unique_id(rocshmem_uniqueid_t *uid);
void rocshmem_rs_finalize();
int rocshmem_rs_module_init(void *module);
rocshmem_team_t rocshmem_rs_share_team(shmem_team_t team);
void rocshmem_rs_forget_team(shmem_team_t team);
}
}  // namespace detail

/// Joins the job that a launcher started, with the heap on the current GPU. Collective.
inline void rocshmem_init() { detail::rocshmem_rs_init_launched(); }

/// The same for the job of a unique id, or of a communicator.
inline int rocshmem_init_attr(unsigned flags, rocshmem_init_attr_t *attr) {
    return detail::rocshmem_rs_init_attr(flags, attr);
}

/// Makes an id, which one PE then hands to the others.
inline int rocshmem_get_uniqueid(rocshmem_uniqueid_t *uid) { return detail::rocshmem_rs_unique_id(uid); }

inline int rocshmem_set_attr_uniqueid_args(int rank, int nranks, rocshmem_uniqueid_t *uid, rocshmem_init_attr_t *attr) {
    if (!uid || !attr) return ROCSHMEM_ERROR;
    *attr = {rank, nranks, *uid, nullptr};
    return ROCSHMEM_SUCCESS;
}

// As templates these need no <mpi.h>.
template <class Communicator> int rocshmem_init_thread(int, int *provided, Communicator communicator) {
    rocshmem_init_attr_t attr = {0, 0, {}, &communicator};
    if (provided) *provided = ROCSHMEM_THREAD_MULTIPLE;
    return rocshmem_init_attr(ROCSHMEM_INIT_WITH_MPI_COMM, &attr);
}
template <class Communicator> void rocshmem_init(Communicator communicator) {
    rocshmem_init_thread(ROCSHMEM_THREAD_MULTIPLE, nullptr, communicator);
}

/// Waits for this PE's kernels and for every PE, and leaves the job. Collective.
inline void rocshmem_finalize() { detail::rocshmem_rs_finalize(); }

[[noreturn]] inline void rocshmem_global_exit(int status) { detail::pshmem_global_exit(status); }

/// Gives the default context to the kernels of a `CUmodule` or `hipModule_t`. With no module, it does so for
/// shared libraries that were loaded after `rocshmem_init`. One-sided.
inline int rocshmem_module_init(void *module = nullptr) { return detail::rocshmem_rs_module_init(module); }
inline int rocshmem_hipmodule_init(void *module, void * = nullptr) { return rocshmem_module_init(module); }

// These are collective. An allocation that does not fit returns null on every PE.
inline void *rocshmem_malloc(size_t size) { return detail::pshmem_malloc(size); }
inline void *rocshmem_calloc(size_t count, size_t size) { return detail::pshmem_calloc(count, size); }
inline void *rocshmem_align(size_t alignment, size_t size) { return detail::pshmem_align(alignment, size); }
inline void rocshmem_free(void *pointer) { detail::pshmem_free(pointer); }

inline int rocshmem_team_split_strided(rocshmem_team_t parent, int start, int stride, int size,
                                       const rocshmem_team_config_t *, long, rocshmem_team_t *new_team) {
    shmem_team_t team = SHMEM_TEAM_INVALID;
    const int status =
        detail::pshmem_team_split_strided(detail::team_of(parent), start, stride, size, nullptr, 0, &team);
    *new_team = detail::rocshmem_rs_share_team(team);
    return status;
}

inline int rocshmem_team_split_2d(rocshmem_team_t parent, int xrange, const rocshmem_team_config_t *, long,
                                  rocshmem_team_t *xaxis_team, const rocshmem_team_config_t *, long,
                                  rocshmem_team_t *yaxis_team) {
    shmem_team_t row = SHMEM_TEAM_INVALID, column = SHMEM_TEAM_INVALID;
    const int status =
        detail::pshmem_team_split_2d(detail::team_of(parent), xrange, nullptr, 0, &row, nullptr, 0, &column);
    *xaxis_team = detail::rocshmem_rs_share_team(row);
    *yaxis_team = detail::rocshmem_rs_share_team(column);
    return status;
}

inline void rocshmem_team_destroy(rocshmem_team_t team) {
    detail::rocshmem_rs_forget_team(detail::team_of(team));
    detail::pshmem_team_destroy(detail::team_of(team));
}

inline int rocshmem_ctx_create(int64_t, rocshmem_ctx_t *ctx) { return *ctx = ROCSHMEM_CTX_DEFAULT, ROCSHMEM_SUCCESS; }
inline void rocshmem_ctx_destroy(rocshmem_ctx_t) { detail::pshmem_quiet(); }

}  // namespace rocshmem
