/* Reaches one MPI call from three places, by ways of the same depth, three times over. */
#include <mpi.h>

static volatile int kept;

__attribute__((noinline)) static void binding(void)
{
    kept += MPI_Barrier(MPI_COMM_WORLD);
}

__attribute__((noinline)) static void wrapper(int room)
{
    volatile char automatic[room];
    automatic[0] = 0;
    binding();
    kept += automatic[0];
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (volatile int round = 0; round < 3; round++) {
        wrapper(16);
        wrapper(16);
        wrapper(16 + 256 * round);
    }
    return MPI_Finalize();
}
