// SPDX-License-Identifier: GPL-2.0
/* Which datatypes and operations are taken, and what they give. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>

#include "cases.h"

#define COUNT 6

enum kind {
	INTEGER,
	REAL,
	COMPLEX,
	BITS
};

/* Odd ranks set an integer's top bit, which tells the signed from the unsigned in max and min. */
static void fill(char *buffer, enum kind kind, int size, bool ordering)
{
	int unit = kind == COMPLEX ? size / 2 : size;

	for (long i = 0; i < COUNT * size / unit; i++) {
		int64_t value = (1 + (i + rank) % 3) * (rank % 2 && ordering ? -1 : 1);

		if (kind == INTEGER || kind == BITS)
			memcpy(buffer + i * unit, &value, unit);
		else if (unit == sizeof(float))
			((float *)buffer)[i] = value / 4.0;
		else
			((double *)buffer)[i] = value / 4.0;
	}
}

/* The MPIs have at times compared unsigned types as signed, so for max and min they only gather. */
static void fold_in_order(const char *mine, char *result, int size, bool is_signed, bool largest)
{
	char all[MAX_RANKS * COUNT * 8];

	PMPI_Allgather(mine, COUNT * size, MPI_BYTE, all, COUNT * size, MPI_BYTE, MPI_COMM_WORLD);
	for (long i = 0; i < COUNT; i++) {
		uint64_t best = 0;

		for (long from = 0; from < nranks; from++) {
			const char *element = all + (from * COUNT + i) * size;
			uint64_t key = 0;

			memcpy(&key, element, size);
			key ^= (uint64_t)is_signed << (8 * size - 1);
			if (!from || (largest ? key > best : key < best)) {
				best = key;
				memcpy(result + i * size, element, size);
			}
		}
	}
}

static void try_types(enum kind kind, bool is_signed, const MPI_Datatype *types, size_t ntypes)
{
	const MPI_Op ops[] = { MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND, MPI_BOR, MPI_BXOR };
	const int first_op[] = { [BITS] = 4 }, end_op[] = { 7, 4, 2, 7 };

	for (size_t t = 0; t < ntypes; t++) {
		for (int op = first_op[kind]; op < end_op[kind]; op++) {
			_Alignas(16) char mine[COUNT * 16], ours[COUNT * 16], theirs[COUNT * 16];
			bool ordering = op == 2 || op == 3, taken = kind != COMPLEX || !op;
			int size;

			snprintf(context, sizeof(context), "kind %d, type %zu, op %d", kind, t, op);
			MPI_Type_size(types[t], &size);
			fill(mine, kind, size, ordering);
			MPI_Allreduce(mine, ours, COUNT, types[t], ops[op], MPI_COMM_WORLD);
			COUNTED(taken, !taken);
			if (kind == INTEGER && ordering)
				fold_in_order(mine, theirs, size, is_signed, op == 2);
			else
				PMPI_Allreduce(mine, theirs, COUNT, types[t], ops[op],
					       MPI_COMM_WORLD);
			CHECK(!memcmp(ours, theirs, (size_t)COUNT * size));
		}
	}
}

#define TRY(kind, is_signed, ...)                                     \
	do {                                                          \
		const MPI_Datatype types[] = { __VA_ARGS__ };         \
		try_types(kind, is_signed, types, ARRAY_SIZE(types)); \
	} while (0)

void every_type(void)
{
	TRY(INTEGER, true, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
	    MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER,
	    MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8);
	TRY(INTEGER, false, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
	    MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T);
	TRY(REAL, true, MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4,
	    MPI_REAL8);
	TRY(COMPLEX, true, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
	    MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
	TRY(BITS, false, MPI_BYTE);
}

void nan_wins(void)
{
	for (int holder = 0; holder < nranks; holder++) {
		double mine = rank == holder ? NAN : 1.0, largest, smallest;

		MPI_Allreduce(&mine, &largest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
		MPI_Allreduce(&mine, &smallest, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
		CHECK(isnan(largest) && isnan(smallest));
		COUNTED(2, 0);
	}
}

/* To collcomm these are outputs, that are in place. */
void read_only_roots(void)
{
	int taken = 0;

	for (int block = MIN_ROOTED_BYTES; block <= 1 << 20; block *= 2) {
		size_t size = (size_t)block * nranks;
		char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0);

		CHECK(data != MAP_FAILED);
		memset(data, !rank, size);
		CHECK(rank || !mprotect(data, size, PROT_READ));
		MPI_Scatter(data, block, MPI_BYTE, rank ? data : MPI_IN_PLACE, block, MPI_BYTE, 0,
			    MPI_COMM_WORLD);
		CHECK(data[block - 1] == 1);
		taken += counted_one();
		MPI_Bcast(data, size, MPI_BYTE, 0, MPI_COMM_WORLD);
		CHECK(data[size - 1] == 1);
		taken += counted_one();
		munmap(data, size);
	}
	CHECK(taken);
}

/* One element with gaps, too large for MPI_Pack(). It takes over 8 GiB, so it is run by hand. */
void huge_element(void)
{
	const int nrows = 2049, row = 1 << 17, stride = row + 1;
	long *data = calloc((size_t)nrows * stride, sizeof(*data));
	MPI_Datatype rows;

	CHECK(data);
	MPI_Type_vector(nrows, row, stride, MPI_LONG, &rows);
	MPI_Type_commit(&rows);
	for (long i = 0; !rank && i < (long)nrows * stride; i++)
		data[i] = i;
	PMPI_Barrier(MPI_COMM_WORLD);
	MPI_Bcast(data, 1, rows, 0, MPI_COMM_WORLD);
	COUNTED(1, 0);
	for (long i = 0; rank && i < (long)nrows * stride; i++)
		CHECK(data[i] == (i % stride == row ? 0 : i));
	MPI_Type_free(&rows);
	free(data);
}

static void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
	memcpy(right, left, *count * sizeof(int));
}

static void across_an_intercommunicator(void)
{
	int remote, one = 1, sum = 0;
	MPI_Comm half, across;

	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &across);
	MPI_Comm_remote_size(across, &remote);
	MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, across);
	MPI_Barrier(across);
	CHECK(sum == remote);
	COUNTED(0, 2);
	MPI_Comm_free(&across);
	MPI_Comm_free(&half);
}

void passed_on(void)
{
	struct {
		double value;
		int index;
	} located = { -rank, rank }, all[MAX_RANKS];
	long double precise = 1 + LDBL_EPSILON * MAX_RANKS;
	int value = rank + 2;
	MPI_Op own;

	MPI_Op_create(keep_left, false, &own);
	MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, own, MPI_COMM_WORLD);
	CHECK(value == 2);
	MPI_Op_free(&own);
	MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
	CHECK(value == 1);
	MPI_Allreduce(MPI_IN_PLACE, &precise, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	CHECK(precise == nranks * (1 + LDBL_EPSILON * MAX_RANKS));
	COUNTED(0, 3);

	/* A pair has a gap, but can be moved. */
	MPI_Allgather(&located, 1, MPI_DOUBLE_INT, all, 1, MPI_DOUBLE_INT, MPI_COMM_WORLD);
	CHECK(all[nranks - 1].index == nranks - 1 && all[nranks - 1].value == 1 - nranks);
	COUNTED(1, 0);
	MPI_Allreduce(MPI_IN_PLACE, &located, 1, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
	CHECK(located.index == nranks - 1);
	sum_ranks(MPI_COMM_SELF);
	COUNTED(0, 2);
	across_an_intercommunicator();
}
