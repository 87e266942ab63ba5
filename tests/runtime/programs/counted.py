"""The calls of counted.c, through mpi4py."""

from array import array

from mpi4py import MPI

world, value = MPI.COMM_WORLD, array("i", [1])
for _ in range(5):
    world.Allreduce(MPI.IN_PLACE, value)
for _ in range(3):
    if world.rank == 0:
        world.Send(value, 1)
    else:
        world.Recv(value, 0)
file = MPI.File.Open(world, "counted.dat", MPI.MODE_CREATE | MPI.MODE_WRONLY)
file.Write_at_all(4 * world.rank, value)
file.Close()
if world.rank == 0:
    print("value", value[0])
