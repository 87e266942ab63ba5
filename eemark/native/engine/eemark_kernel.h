/* What the engine hands to a kernel. runner/rank/engine.py mirrors the structure. */
#ifndef EEMARK_KERNEL_H
#define EEMARK_KERNEL_H

#include <stddef.h>
#include <stdint.h>

/* These can also come from a compiler wrapper or its defaults, where no list of flags shows them.
 */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "fast-math options let the compiler fold counted operations away"
#endif
#ifdef __clang__
#pragma clang fp reassociate(off)
/* Some loops, such as 64-bit products without AVX-512, are better left scalar. */
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#if defined(__AVX512F__)
#define EEMARK_VECTOR_BYTES 64
#elif defined(__AVX__)
#define EEMARK_VECTOR_BYTES 32
#elif defined(__ARM_FEATURE_SVE_BITS) && __ARM_FEATURE_SVE_BITS > 0
#define EEMARK_VECTOR_BYTES (__ARM_FEATURE_SVE_BITS / 8)
#else
#define EEMARK_VECTOR_BYTES 16
#endif

#define EEMARK_INLINE static inline __attribute__((always_inline, unused))
#define EEMARK_OUTLINE static __attribute__((noinline))

typedef struct {
    const void *input;
    void *output;
    const void *data;    /* the kernel's own buffer: values, or a shuffle of 0 to count - 1 */
    size_t count;        /* elements in a block */
    int64_t offset;      /* I/O: where the block lies in the file */
    int64_t nanoseconds; /* sleep */
    const int *peers;    /* MPI: ranks to talk to; for alltoall each rank's share, then its start */
    int peer_count;
    int comm; /* a Fortran handle, which is an int under every MPI */
    int root;
    int is_root;
    int file; /* a descriptor, or the Fortran handle of an MPI file */
} eemark_call;

/* Both return 0, a negated errno, or an MPI error code. Only kernels that write files flush. */
int eemark_kernel(const eemark_call *call);
int eemark_flush(const eemark_call *call);

#endif
