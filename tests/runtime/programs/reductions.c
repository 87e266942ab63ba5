/* Prints a hash of the bits of floating-point reductions, at every rank count from 3 up. */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 1 << 14, RANKS = 8 };
static double in[MOST * RANKS], out[MOST];
static uint64_t hash = 1;

static void mix(int count)
{
    for (size_t i = 0; i < (size_t)count * sizeof(double); i++)
        hash = (hash ^ ((unsigned char *)out)[i]) * 0x100000001b3u;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    srand48(rank);
    for (int i = 0; i < MOST * RANKS; i++)
        in[i] = ldexp(drand48() - 0.5, (int)(drand48() * 40));
    for (int ranks = 3; ranks <= size; ranks++) {
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, rank < ranks ? 0 : MPI_UNDEFINED, rank, &comm);
        for (int count = 1; rank < ranks && count <= MOST; count *= 128) {
            MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, comm), mix(count);
            MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, 1, comm), mix(rank == 1 ? count : 0);
            MPI_Scan(in, out, count, MPI_DOUBLE, MPI_SUM, comm), mix(count);
            MPI_Reduce_scatter_block(in, out, count, MPI_DOUBLE, MPI_SUM, comm), mix(count);
        }
        uint64_t all;
        MPI_Reduce(&hash, &all, 1, MPI_UINT64_T, MPI_BXOR, 0, MPI_COMM_WORLD);
        if (rank == 0)
            printf("bits %d %016llx\n", ranks, (unsigned long long)all);
    }
    return MPI_Finalize();
}
