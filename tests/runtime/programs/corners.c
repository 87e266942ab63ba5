/* Two ranks: buffers larger than their data, reused request handles, a spawn and a late callback.
 */
#include <mpi.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static char in[1 << 20], out[1 << 20];

static int send_while_finalizing(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    return MPI_Send(in, 1, MPI_BYTE, 1, 0, WORLD);
}

int main(int argc, char **argv)
{
    int rank, key;
    MPI_Comm others, copy;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_get_parent(&others);
    int spawned = others != MPI_COMM_NULL;
    if (!spawned)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &others,
                       MPI_ERRCODES_IGNORE);
    MPI_Barrier(others);
    MPI_Comm_disconnect(&others);
    if (spawned)
        return MPI_Finalize();

    MPI_Sendrecv(in, 8, MPI_BYTE, 1 - rank, 0, out, sizeof out, MPI_BYTE, 1 - rank, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Send(in, 1000, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
    MPI_Iallreduce(in, out, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Ialltoall(in, sizeof in / 2, MPI_BYTE, out, sizeof out / 2, MPI_BYTE, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    usleep(200000 * (useconds_t)rank);
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_while_finalizing, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    } else {
        MPI_Recv(out, 1, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
