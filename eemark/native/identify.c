/* Prints which MPI library a compiler wrapper links to. Needs no launcher and no MPI_Init. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

void eemark_identify(void);

void eemark_identify(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    Dl_info library;
    if (PMPI_Get_library_version(version, &length) == MPI_SUCCESS &&
        dladdr((void *)PMPI_Get_library_version, &library))
        printf("library %s\n%s\n", library.dli_fname, version);
}
