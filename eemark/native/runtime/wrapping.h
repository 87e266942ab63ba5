/* What the wrappers are made of. */
#ifndef EEMARK_WRAPPING_H
#define EEMARK_WRAPPING_H

#include "runtime.h"

#ifdef EEMARK_STATIC
#define EM_WRAPPER(name, ...) EM_EXPORT int name(__VA_ARGS__)
#define EM_REAL(name) P##name
#else
/* Fortran bindings call PMPI_X directly, so a wrapper takes both names and finds the next PMPI_X.
 */
#define EM_WRAPPER(name, ...)                                                                      \
    static void *_Atomic next_##name;                                                              \
    EM_EXPORT int P##name(__VA_ARGS__) __attribute__((alias(#name)));                              \
    EM_EXPORT int name(__VA_ARGS__)
#define EM_REAL(name) ((__typeof__(&name))em_next(&next_##name, "P" #name))

static inline void *em_next(void *_Atomic *known, const char *name)
{
    void *function = *known;
    if (!function)
        *known = function = em_next_function(name);
    return function;
}
#endif

/* The call is left on every way out, an exception from an error handler included. */
#define EM_CALL(call, id, comm, bytes)                                                             \
    em_call call __attribute__((cleanup(em_leave)));                                               \
    em_enter(&call, id, comm, bytes, __builtin_return_address(0))

static inline bool em_watching(void)
{
    return em.open && !em_thread.inside;
}

/* A negative count is left for the real call to refuse. */
static inline bool em_polls(const em_call *call)
{
    return em.split && em_thread.main && call->bytes >= 0;
}

/* barrier.c */
void em_start_barriers(void);
int em_barrier(em_call *call, MPI_Comm comm);
bool em_within_job(MPI_Comm comm);

/* From any thread, since the matching call on another rank may come from its main one. */
static inline bool em_inserts_barrier(const em_call *call)
{
    return em.split && call->bytes >= 0 &&
           (call->comm == MPI_COMM_WORLD || em_within_job(call->comm));
}

/* polling.c */
void em_start_polling(em_call *call);
void em_still_waiting(em_call *call);
int em_poll(em_call *call, MPI_Request *request, MPI_Status *status);
int em_complete(em_call *call, MPI_Request *request, MPI_Status *status);
int em_complete_both(em_call *call, int send_error, MPI_Request *sending, MPI_Request *receiving,
                     MPI_Status *status);
int em_await_message(em_call *call, int source, int tag, MPI_Comm comm);

/* sizes.c: none of these raises an MPI error for a null handle */
int64_t em_bytes(int64_t count, MPI_Datatype type); /* negative for a negative count */
int64_t em_received_bytes(const MPI_Status *status);
int em_ranks(MPI_Comm comm);
int em_peers(MPI_Comm comm); /* the other side of an intercommunicator */
bool em_can_send(int64_t count, int dest, int tag, MPI_Comm comm);
int64_t em_sum(const void *counts, size_t width, const MPI_Datatype *types, int length);
void em_note_request(MPI_Request request, int64_t bytes, bool persistent);
void em_size_wait(em_call *call, int count, const MPI_Request *requests, bool ends_all);
void em_discount_pending(em_call *call, int count, const MPI_Request *requests);

#define EM_TYPED_SUM(counts, types, length) em_sum(counts, sizeof *(counts), types, length)
#define EM_SUM(counts, length) EM_TYPED_SUM(counts, NULL, length)

#endif
