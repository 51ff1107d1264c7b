// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "types.h"

#define BIT(op) (1 << COLLCOMM_##op)
#define ARITHMETIC (BIT(SUM) | BIT(PROD) | BIT(MAX) | BIT(MIN))
#define BITWISE (BIT(BAND) | BIT(BOR) | BIT(BXOR))

enum kind {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX,
	BITS,
	OPAQUE
};

struct cc_mpi_basic cc_mpi_basics[1 << CC_MPI_TYPE_BITS];
MPI_Op cc_mpi_ops[CC_MPI_OPS];

static void set_arithmetic(struct cc_mpi_basic *basic, enum kind kind)
{
	static const uint8_t ops[] = {
		[SIGNED] = ARITHMETIC | BITWISE,
		[UNSIGNED] = ARITHMETIC | BITWISE,
		[REAL] = ARITHMETIC,
		[COMPLEX] = BIT(SUM),
		[BITS] = BITWISE,
		[OPAQUE] = 0,
	};
	static const uint8_t integers[][2] = {
		[1] = { COLLCOMM_UINT8, COLLCOMM_INT8 },
		[2] = { COLLCOMM_UINT16, COLLCOMM_INT16 },
		[4] = { COLLCOMM_UINT32, COLLCOMM_INT32 },
		[8] = { COLLCOMM_UINT64, COLLCOMM_INT64 },
	};

	basic->parts = kind == COMPLEX ? 2 : 1;
	basic->unit = basic->size / basic->parts;
	if (basic->unit > 8)
		return;
	if (kind == REAL || kind == COMPLEX)
		basic->dtype = basic->unit == 4 ? COLLCOMM_FLOAT32 : COLLCOMM_FLOAT64;
	else
		basic->dtype = integers[basic->unit][kind == SIGNED];
	basic->ops = ops[kind];
}

/* The MPI is asked for sizes, since those of Fortran's types were its builder's choice. */
static void add_basics(enum kind kind, const MPI_Datatype *handles, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct cc_mpi_basic *basic = cc_mpi_find_basic(handles[i]);
		MPI_Count size;

		if (!handles[i] || handles[i] == pmpi.type_null ||
		    pmpi.Type_size_x(handles[i], &size) || size < 1)
			continue;
		*basic = (struct cc_mpi_basic){ .handle = handles[i], .size = size };
		set_arithmetic(basic, kind);
	}
}

#define ADD(kind, ...)                                          \
	do {                                                    \
		const MPI_Datatype handles[] = { __VA_ARGS__ }; \
		add_basics(kind, handles, ARRAY_SIZE(handles)); \
	} while (0)

void cc_mpi_types_init(void)
{
	ADD(SIGNED, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
	    MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER);
	ADD(UNSIGNED, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
	    MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T);
	ADD(REAL, MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION);
	ADD(COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
	    MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX);
	ADD(BITS, MPI_BYTE);
	ADD(OPAQUE, MPI_CHAR, MPI_WCHAR, MPI_PACKED, MPI_C_BOOL, MPI_CXX_BOOL, MPI_LONG_DOUBLE,
	    MPI_CHARACTER, MPI_LOGICAL, MPI_2INT);
	/* Open MPI has these only if it was built with Fortran. */
#ifdef MPI_INTEGER8
	ADD(SIGNED, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8);
#endif
#ifdef MPI_REAL8
	ADD(REAL, MPI_REAL4, MPI_REAL8);
#endif
#ifdef MPI_COMPLEX16
	ADD(COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
#endif
	cc_mpi_ops[COLLCOMM_SUM] = MPI_SUM;
	cc_mpi_ops[COLLCOMM_PROD] = MPI_PROD;
	cc_mpi_ops[COLLCOMM_MAX] = MPI_MAX;
	cc_mpi_ops[COLLCOMM_MIN] = MPI_MIN;
	cc_mpi_ops[COLLCOMM_BAND] = MPI_BAND;
	cc_mpi_ops[COLLCOMM_BOR] = MPI_BOR;
	cc_mpi_ops[COLLCOMM_BXOR] = MPI_BXOR;
}

/* The arguments of the call that made a datatype. */
struct recipe {
	int combiner;
	MPI_Count nints, naddresses, ncounts, ntypes;
	int *ints;
	MPI_Aint *addresses;
	MPI_Count *counts;
	MPI_Datatype *types;
};

static int read_envelope(struct recipe *recipe, MPI_Datatype handle)
{
	int nints = 0, naddresses = 0, ntypes = 0, combiner = 0, err;

	*recipe = (struct recipe){};
#if MPI_VERSION >= 4
	/* The older call refuses a datatype that was made with large counts. */
	if (pmpi.Type_get_envelope_c)
		return pmpi.Type_get_envelope_c(handle, &recipe->nints, &recipe->naddresses,
						&recipe->ncounts, &recipe->ntypes,
						&recipe->combiner);
#endif
	err = pmpi.Type_get_envelope(handle, &nints, &naddresses, &ntypes, &combiner);
	*recipe = (struct recipe){ combiner, nints, naddresses, .ntypes = ntypes };
	return err;
}

static int read_contents(struct recipe *recipe, MPI_Datatype handle)
{
	/* One allocation, with the widest members first. */
	recipe->counts =
		malloc((recipe->ncounts + recipe->naddresses + recipe->ntypes + recipe->nints) *
		       sizeof(MPI_Count));
	if (!recipe->counts)
		return MPI_ERR_NO_MEM;
	recipe->addresses = (MPI_Aint *)(recipe->counts + recipe->ncounts);
	recipe->types = (MPI_Datatype *)(recipe->addresses + recipe->naddresses);
	recipe->ints = (int *)(recipe->types + recipe->ntypes);
#if MPI_VERSION >= 4
	if (pmpi.Type_get_contents_c)
		return pmpi.Type_get_contents_c(handle, recipe->nints, recipe->naddresses,
						recipe->ncounts, recipe->ntypes, recipe->ints,
						recipe->addresses, recipe->counts, recipe->types);
#endif
	return pmpi.Type_get_contents(handle, recipe->nints, recipe->naddresses, recipe->ntypes,
				      recipe->ints, recipe->addresses, recipe->types);
}

static bool has_block(const struct recipe *recipe, MPI_Count index)
{
	if (recipe->combiner != MPI_COMBINER_STRUCT)
		return true;
	return recipe->ncounts ? recipe->counts[1 + index] : recipe->ints[1 + index];
}

/* Only a predefined datatype is made of no other, and it must not be freed. */
static void release(MPI_Datatype handle)
{
	struct recipe recipe;

	if (!cc_mpi_find_basic(handle)->size && !read_envelope(&recipe, handle) && recipe.ntypes)
		pmpi.Type_free(&handle);
}

static int combine_parts(struct cc_mpi_type *type, const struct recipe *recipe)
{
	bool in_order = recipe->combiner == MPI_COMBINER_DUP ||
			recipe->combiner == MPI_COMBINER_CONTIGUOUS;
	bool first = true;
	int err = MPI_SUCCESS;

	for (MPI_Count i = 0; i < recipe->ntypes; i++) {
		struct cc_mpi_type part = {};

		err = err ?: cc_mpi_describe(&part, recipe->types[i]);
		release(recipe->types[i]);
		if (err || !part.size || !has_block(recipe, i))
			continue;
		type->basic = first || type->basic == part.basic ? part.basic : NULL;
		/* Having no gaps would not do: the elements might be permuted. */
		type->dense = in_order && part.dense;
		first = false;
	}
	return err;
}

int cc_mpi_describe_derived(struct cc_mpi_type *type, MPI_Datatype handle)
{
	struct recipe recipe;
	MPI_Aint lower_bound;
	MPI_Count size;
	int err;

	*type = (struct cc_mpi_type){ .handle = handle };
	if (!handle || handle == pmpi.type_null || pmpi.Type_size_x(handle, &size) || size < 0 ||
	    pmpi.Type_get_extent(handle, &lower_bound, &type->extent) ||
	    read_envelope(&recipe, handle))
		return MPI_ERR_TYPE;
	type->size = size;
	if (!recipe.ntypes) {
		type->dense = type->extent == size;
		return MPI_SUCCESS;
	}
	err = read_contents(&recipe, handle);
	if (!err)
		err = combine_parts(type, &recipe);
	free(recipe.counts);
	return !err || err == MPI_ERR_NO_MEM ? err : MPI_ERR_TYPE;
}
