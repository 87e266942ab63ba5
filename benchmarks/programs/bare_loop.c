/* bare_loop CALL BYTES PASSES: the calls of one MPI kernel, in a plain loop. Prints its seconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BCAST, REDUCE, ALLREDUCE, ALLTOALL, ROTATE, SEND };
static const char *const names[] = {"bcast", "reduce", "allreduce", "alltoall", "rotate", "send"};
static int rank, size, count;

/* Returns whether it filled `out`. */
static int call(int which, double *in, double *out)
{
    MPI_Comm world = MPI_COMM_WORLD;
    switch (which) {
    case BCAST:
        MPI_Bcast(rank ? out : in, count, MPI_DOUBLE, 0, world);
        return rank;
    case REDUCE:
        MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_MAX, 0, world);
        return !rank;
    case ALLREDUCE:
        return !MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_MAX, world);
    case ALLTOALL:
        return !MPI_Alltoall(in, count / size, MPI_DOUBLE, out, count / size, MPI_DOUBLE, world);
    case ROTATE:
        return !MPI_Sendrecv(in, count, MPI_DOUBLE, (rank + 1) % size, 0, out, count, MPI_DOUBLE,
                             (rank + size - 1) % size, 0, world, MPI_STATUS_IGNORE);
    default:
        if (rank)
            MPI_Recv(out, count, MPI_DOUBLE, 0, 0, world, MPI_STATUS_IGNORE);
        else
            MPI_Send(in, count, MPI_DOUBLE, 1, 0, world);
        return rank;
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int which = 0, passes = atoi(argv[3]);
    while (strcmp(names[which], argv[1]))
        which++;
    count = atoi(argv[2]) / 8;
    double *in = aligned_alloc(4096, (size_t)count * 8),
           *out = aligned_alloc(4096, (size_t)count * 8);
    for (int i = 0; i < count; i++)
        in[i] = out[i] = 1 + drand48() * (rank + 1) / size;
    for (int iteration = 0; iteration < 6; iteration++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int pass = 0; pass < passes; pass++) {
            if (call(which, in, out)) {
                double *filled = out;
                out = in, in = filled;
            }
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0 && iteration > 0)
            printf("seconds %.9f\n", MPI_Wtime() - start);
    }
    return MPI_Finalize();
}
