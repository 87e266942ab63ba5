"""The regions of marked.c, in Python."""

import time

from mpi4py import MPI

import eemark

eemark.inputs(size="small", mesh="coarse")
for step in range(4):
    with eemark.phase("step", kind="AB"[step % 2]):  # noqa: SIM117
        with eemark.region("solve", compute_fraction=1 - step % 2):
            time.sleep(0.03)
            for i in range(100):
                with eemark.region('a "dot"/é', n=i % 2):
                    pass
print("done", MPI.COMM_WORLD.size)
