/* A program that uses MPI too. Its arguments say which library starts first, and which ends first. */
#include <mpi.h>

#include "check.h"

static int rank, their_rank;

int main(int argc, char **argv) {
    int mpi_starts = !strcmp(argv[1], "mpi"), mpi_ends = !strcmp(argv[2], "mpi"), total, level;
    if (!mpi_starts) start();
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    if (mpi_starts) start();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    shmem_int_p(&their_rank, rank, next);
    shmem_barrier_all();
    MPI_Allreduce(&their_rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(rank == me && their_rank == prev && total == n_pes * (n_pes - 1) / 2);
    if (mpi_ends) MPI_Finalize();
    finish();
    return mpi_ends ? 0 : MPI_Finalize();
}
