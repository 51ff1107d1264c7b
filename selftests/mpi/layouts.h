/* SPDX-License-Identifier: GPL-2.0 */
/* Ways to describe the same elements to MPI. */
#ifndef LAYOUTS_H
#define LAYOUTS_H

#include "cases.h"

enum shape {
	PLAIN,
	UNALIGNED,
	PAIRS,
	SWAPPED_PAIRS,
	STRIDED,
	BACKWARDS,
	FROM_BOTTOM,
	PACKED, /* not for reductions */
	SHAPES
};

struct layout {
	enum shape shape;
	int size; /* of an element */
	int length; /* in elements */
	int origin; /* the element that @buffer points at */
	char *memory;
	size_t bytes;
	void *buffer;
	MPI_Datatype type;
};

/* @length and @origin are even, as are all counts. */
void lay_out(struct layout *layout, enum shape shape, MPI_Datatype element, const char *elements,
	     int length, int origin);
/* How many of its datatype hold so many elements. */
int count_of(const struct layout *layout, int elements);
/* Whether it holds just @elements, with its gaps untouched. */
bool holds(const struct layout *layout, const char *elements);
void discard(struct layout *layout);

#endif
