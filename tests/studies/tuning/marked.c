/* Two kinds of phase: `solve` is bound by the core in one and by memory in the other. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

#include "eemark_regions.h"

#ifdef _OPENMP
#include <omp.h>
#endif

static void work(double seconds)
{
    for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;)
        continue;
}

int main(int argc, char **argv)
{
    eemark_input("size", "small");
    eemark_input("mesh", argc > 1 ? argv[1] : "coarse");
    MPI_Init(&argc, &argv);
    eemark_region_end(); /* one too many does no harm */
    for (int step = 0; step < 4; step++) {
        eemark_phase_begin("step");
        eemark_parameter("kind", step % 2 ? "B" : "A");
        eemark_region_begin("solve");
        eemark_compute_fraction(step % 2 ? 0 : 1);
#ifdef _OPENMP
        printf("threads %d\n", omp_get_max_threads());
#endif
        work(0.03);
        for (int i = 0; i < 100; i++) {
            eemark_region_begin("a \"dot\"/é");
            eemark_parameter_int("n", i % 2);
            eemark_region_end();
        }
        eemark_region_end();
        eemark_phase_end();
    }
    MPI_Finalize();
    puts("done");
    return 0;
}
