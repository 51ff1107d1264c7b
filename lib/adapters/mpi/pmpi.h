/* SPDX-License-Identifier: MIT */
/*
 * The program's MPI, found at run time. Linking to it would load it, with its signal handlers and
 * memory hooks, into every process that inherits LD_PRELOAD; and Python loads it late, out of the
 * dynamic linker's sight.
 */
#ifndef CC_MPI_PMPI_H
#define CC_MPI_PMPI_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(OPEN_MPI)
#define CC_MPI_FAMILY "Open MPI"
#define CC_MPI_HALLMARK "ompi_mpi_comm_world"
/* Its predefined handles are addresses in the library. Keep these look-ups off the hot paths. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)cc_mpi_symbol(#global))
#elif defined(MPICH) && !defined(MPI_ABI_VERSION)
#define CC_MPI_FAMILY "MPICH"
#define CC_MPI_HALLMARK "MPIR_Dup_fn"
#else
#error "mpi.h must be Open MPI's, or that of an MPI with MPICH's ABI"
#endif

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define __export __attribute__((visibility("default")))
#define ADDRESS_OF(function) (&(function))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* clang-format off */
#define CC_MPI_FUNCTIONS(X)									\
	X(Initialized); X(Allreduce); X(Allgather); X(Iprobe); X(Sendrecv); X(Comm_rank);	\
	X(Comm_size); X(Comm_test_inter); X(Comm_split); X(Comm_create_keyval);			\
	X(Comm_get_attr); X(Comm_set_attr); X(Add_error_code); X(Add_error_string);		\
	X(Comm_call_errhandler); X(Type_size_x); X(Type_get_extent); X(Type_get_envelope);	\
	X(Type_get_contents); X(Type_contiguous); X(Type_create_struct); X(Type_commit);	\
	X(Type_free); X(Pack); X(Unpack); X(Barrier); X(Allgatherv); X(Alltoallv);		\
	X(Iallreduce); X(Test); X(Publish_name); X(Unpublish_name); X(Lookup_name);		\
	X(Comm_get_errhandler); X(Comm_set_errhandler); X(Errhandler_free); X(Comm_group);	\
	X(Group_translate_ranks); X(Group_free); X(Comm_get_name); X(Comm_set_name); X(Bcast);	\
	X(Reduce); X(Ibarrier); X(Wait)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CC_MPI_POINTER(name) typeof(ADDRESS_OF(PMPI_##name)) name

struct cc_pmpi {
	CC_MPI_FUNCTIONS(CC_MPI_POINTER);
#if MPI_VERSION >= 4
	/* NULL if the library that runs is older than its header. */
	CC_MPI_POINTER(Type_get_envelope_c);
	CC_MPI_POINTER(Type_get_contents_c);
#endif
	MPI_Comm comm_null, comm_self, comm_world;
	MPI_Datatype type_null, type_byte;
	MPI_Info info_null;
	MPI_Request request_null;
#ifdef OPEN_MPI
	CC_MPI_POINTER(Comm_f2c);
	CC_MPI_POINTER(Type_f2c);
	CC_MPI_POINTER(Op_f2c);
	const void *fortran_in_place, *fortran_bottom;
#endif
};

#pragma GCC visibility push(hidden)

extern struct cc_pmpi pmpi;

/* Fills in pmpi. Returns false if the process has no MPI of the family that this was built for. */
bool cc_mpi_load(void);
/* From any library of the process but this one, or NULL. */
void *cc_mpi_symbol(const char *name);
/* The function that one of ours hides: @profiled, or in a stand-in for MPI, that less its P. */
void *cc_mpi_hidden_function(void **cache, const char *profiled);
/* The same, unless a tool later in LD_PRELOAD also stands in for it. */
void *cc_mpi_next_function(const char *profiled);

#pragma GCC visibility pop

/* The MPI's function @symbol, which has the type of @like. */
#define CC_MPI_HIDDEN(like, symbol)                                               \
	({                                                                        \
		static void *cache;                                               \
		(typeof(ADDRESS_OF(like)))cc_mpi_hidden_function(&cache, symbol); \
	})

#define CC_MPI_NEXT(like, symbol) ((typeof(ADDRESS_OF(like)))cc_mpi_next_function(symbol))

/* Spreads handles, which are close integers or aligned addresses, over 2^@bits places. */
static inline unsigned int cc_mpi_hash(uintptr_t handle, unsigned int bits)
{
	return (uint64_t)handle * 0x9e3779b97f4a7c15 >> (64 - bits);
}

#endif
