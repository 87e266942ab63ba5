/* Prints the nanoseconds that a loop's body takes: bare, within a region, and with a parameter. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "eemark_regions.h"

enum { BARE, REGION, PARAMETER, KINDS };

static volatile long sink;

static double nanoseconds_each(int kind, long count)
{
    double start = MPI_Wtime();
    for (long i = 0; i < count; i++) {
        if (kind != BARE)
            eemark_region_begin("assemble_matrix");
        if (kind == PARAMETER)
            eemark_parameter("level", "fine");
        sink = i;
        if (kind != BARE)
            eemark_region_end();
    }
    return (MPI_Wtime() - start) * 1e9 / (double)count;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    eemark_phase_begin("step");
    for (int round = 0; round < atoi(argv[2]); round++)
        for (int kind = 0; kind < KINDS; kind++)
            printf("took %d %.3f\n", kind, nanoseconds_each(kind, atol(argv[1])));
    eemark_phase_end();
    return MPI_Finalize();
}
