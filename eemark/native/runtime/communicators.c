/* Spawned and connected processes run without the library, and would not match an inserted barrier.
 */
#include "wrapping.h"

static int key = MPI_KEYVAL_INVALID;
static bool verdicts[] = {false, true};

void em_start_communicators(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
}

static bool within_world(MPI_Comm comm, int (*group_of)(MPI_Comm, MPI_Group *))
{
    MPI_Group group, world, outside;
    int strangers;
    group_of(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_difference(group, world, &outside);
    PMPI_Group_size(outside, &strangers);
    if (outside != MPI_GROUP_EMPTY)
        PMPI_Group_free(&outside);
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return strangers == 0;
}

bool em_within_job(MPI_Comm comm)
{
    bool *verdict;
    int known = 0, inter = 0;
    if (comm == MPI_COMM_NULL || PMPI_Comm_get_attr(comm, key, &verdict, &known) != MPI_SUCCESS)
        return false;
    if (!known) {
        PMPI_Comm_test_inter(comm, &inter);
        verdict = &verdicts[within_world(comm, PMPI_Comm_group) &&
                            (!inter || within_world(comm, PMPI_Comm_remote_group))];
        PMPI_Comm_set_attr(comm, key, verdict);
    }
    return *verdict;
}
