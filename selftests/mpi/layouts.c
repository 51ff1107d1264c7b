// SPDX-License-Identifier: GPL-2.0
#include "layouts.h"

#define MARGIN 64
#define FILLER 0xa5

static size_t place_of(const struct layout *layout, long index)
{
	if (layout->shape == SWAPPED_PAIRS)
		index ^= 1;
	else if (layout->shape == STRIDED)
		index *= 2;
	else if (layout->shape == BACKWARDS)
		index = layout->length - index;
	return MARGIN + (layout->shape == UNALIGNED) + index * layout->size;
}

static char *draw(const struct layout *layout, const char *elements)
{
	char *memory = malloc(layout->bytes);

	CHECK(memory);
	memset(memory, FILLER, layout->bytes);
	for (long i = 0; i < layout->length; i++)
		memcpy(memory + place_of(layout, i), elements + i * layout->size, layout->size);
	return memory;
}

static bool is_derived(enum shape shape)
{
	return shape != PLAIN && shape != UNALIGNED && shape != PACKED;
}

static void make_type(struct layout *layout, MPI_Datatype element)
{
	MPI_Datatype *type = &layout->type;
	MPI_Aint address;

	*type = layout->shape == PACKED ? MPI_PACKED : element;
	if (layout->shape == PAIRS) {
#if MPI_VERSION >= 4
		MPI_Type_contiguous_c(2, element, type);
#else
		MPI_Type_contiguous(2, element, type);
#endif
	} else if (layout->shape == SWAPPED_PAIRS) {
		MPI_Type_create_indexed_block(2, 1, (int[]){ 1, 0 }, element, type);
		layout->buffer = (char *)layout->buffer - layout->size;
	} else if (layout->shape == STRIDED || layout->shape == BACKWARDS) {
		MPI_Type_create_resized(element, 0,
					(layout->shape == STRIDED ? 2L : -1L) * layout->size, type);
	} else if (layout->shape == FROM_BOTTOM) {
		MPI_Get_address(layout->buffer, &address);
		MPI_Type_create_struct(1, (int[]){ 1 }, &address, &element, type);
		layout->buffer = MPI_BOTTOM;
	}
	if (is_derived(layout->shape))
		MPI_Type_commit(type);
}

void lay_out(struct layout *layout, enum shape shape, MPI_Datatype element, const char *elements,
	     int length, int origin)
{
	*layout = (struct layout){ shape, .length = length, .origin = origin };
	MPI_Type_size(element, &layout->size);
	layout->bytes = 2 * (MARGIN + (size_t)length * layout->size);
	layout->memory = draw(layout, elements);
	layout->buffer = layout->memory + place_of(layout, origin);
	make_type(layout, element);
}

int count_of(const struct layout *layout, int elements)
{
	if (layout->shape == PAIRS || layout->shape == SWAPPED_PAIRS)
		return elements / 2;
	return layout->shape == PACKED ? elements * layout->size : elements;
}

bool holds(const struct layout *layout, const char *elements)
{
	char *expected = draw(layout, elements);
	bool same = !memcmp(expected, layout->memory, layout->bytes);

	free(expected);
	return same;
}

void discard(struct layout *layout)
{
	if (is_derived(layout->shape))
		MPI_Type_free(&layout->type);
	free(layout->memory);
}
