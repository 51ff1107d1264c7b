// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/util.h"
#include "garbage.h"

void fill_randomly(void *data, size_t size, uint64_t *state)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)data)[i] = next_random(state);
}

static uint64_t awkward_value(uint64_t old, unsigned int bits, uint64_t *state)
{
	uint64_t power = 1ULL << next_random(state) % bits, small = next_random(state) % 9;
	uint64_t values[] = {
		small, -small, old + 1, old - 1, power, power - 1, next_random(state)
	};

	return values[next_random(state) % ARRAY_SIZE(values)];
}

void mutate(void *data, size_t size, uint64_t *state)
{
	for (uint64_t left = 1 + next_random(state) % 3; left; left--) {
		size_t width = (size_t)1 << next_random(state) % 4;
		uint64_t value = 0;
		char *field;

		if (width > size)
			width = 1;
		field = (char *)data + next_random(state) % (size / width) * width;
		memcpy(&value, field, width);
		value = awkward_value(value, 8 * width, state);
		memcpy(field, &value, width);
	}
}
