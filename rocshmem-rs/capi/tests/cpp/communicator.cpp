// A program with no device code, which forms one job of the odd ranks and one of the even.
#include <rocshmem/rocshmem.hpp>

#include <mpi.h>

#include <cstdio>

// Were a routine declared differently in the two headers, this would not compile.
namespace rocshmem {
namespace detail {
#include <pshmem.h>
}
}  // namespace rocshmem

using namespace rocshmem;

static long sum_of(long term) {
    long *word = static_cast<long *>(rocshmem_malloc(sizeof(long)));
    rocshmem_long_p(word, term, rocshmem_my_pe());
    rocshmem_long_sum_reduce(ROCSHMEM_TEAM_WORLD, word, word, 1);
    const long sum = rocshmem_long_g(word, rocshmem_my_pe());
    rocshmem_finalize();
    return sum;
}

int main() {
    int rank, provided;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

    rocshmem_init_attr_t attr = {};
    const int refused =
        rocshmem_init_attr(ROCSHMEM_INIT_WITH_MPI_COMM, &attr) + rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attr);
    attr.mpi_comm = &half;
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_MPI_COMM, &attr);
    const long by_communicator = sum_of(rank);

    rocshmem_uniqueid_t id;
    rocshmem_get_uniqueid(&id);
    MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, half);
    rocshmem_set_attr_uniqueid_args(rank / 2, 2, &id, &attr);
    rocshmem_init_attr(ROCSHMEM_INIT_WITH_UNIQUEID, &attr);
    const long by_id = sum_of(rank);

    rocshmem_init(MPI_COMM_WORLD);
    printf("rank %d: %d refused, sums %ld %ld %ld\n", rank, refused, by_communicator, by_id, sum_of(rank));
    MPI_Comm_free(&half);
    MPI_Finalize();
}
