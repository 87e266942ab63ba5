/*
 * calls LIBMPI: what a preloaded library adds to short calls. Batches go in turn through the
 * library and straight to LIBMPI, in one process, so both meet the same cores and caches.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 301 };

typedef struct {
    __typeof__(&MPI_Send) send;
    __typeof__(&MPI_Recv) recv;
    __typeof__(&MPI_Allreduce) allreduce;
} way;

static int rank;
static long work_steps = 100000;
static double value, sum;

static void ping_pong(const way *mpi)
{
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank)
            mpi->send(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
        else
            mpi->recv(&sum, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void allreduce(const way *mpi)
{
    mpi->allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

__attribute__((noinline)) static void work(void)
{
    double x = value;
    for (long i = 0; i < work_steps; i++)
        x = x * 0.5 + 1;
    value = x;
}

static void work_and_allreduce(const way *mpi)
{
    work();
    allreduce(mpi);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double middle(double *values)
{
    qsort(values, BATCHES, sizeof *values, by_value);
    return values[BATCHES / 2];
}

/* Prints the nanoseconds of a plain call, and the median that the library adds. */
static void measure(const char *name, void (*step)(const way *), int steps, int calls,
                    const way *ways)
{
    double plain[BATCHES], added[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double seconds[2];
        for (int turn = 0; turn < 2; turn++) {
            int which = (batch + turn) % 2;
            allreduce(&ways[0]);
            double start = MPI_Wtime();
            for (int i = 0; i < steps; i++)
                step(&ways[which]);
            seconds[which] = (MPI_Wtime() - start) / steps / calls;
        }
        plain[batch] = seconds[0];
        added[batch] = seconds[1] - seconds[0];
    }
    if (rank == 0)
        printf("%s %.1f %.1f\n", name, middle(plain) * 1e9, middle(added) * 1e9);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    void *library = dlopen(argv[1], RTLD_NOW);
    way ways[2] = {{dlsym(library, "PMPI_Send"), dlsym(library, "PMPI_Recv"),
                    dlsym(library, "PMPI_Allreduce")},
                   {MPI_Send, MPI_Recv, MPI_Allreduce}};
    double start = MPI_Wtime();
    for (int i = 0; i < 100; i++)
        work();
    work_steps = (long)((double)work_steps * 100e-6 * 100 / (MPI_Wtime() - start));
    MPI_Bcast(&work_steps, 1, MPI_LONG, 0, MPI_COMM_WORLD);

    measure("point-to-point", ping_pong, 200, 2, ways);
    measure("allreduce", allreduce, 200, 1, ways);
    measure("loop", work_and_allreduce, 20, 1, ways);
    return MPI_Finalize();
}
