// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "plan/check_knowledge.h"

static struct cc_knowledge *make(size_t room)
{
	struct cc_knowledge *knowledge = malloc(sizeof(*knowledge) + room * sizeof(struct cc_step));

	if (knowledge)
		*knowledge = (struct cc_knowledge){ .references = 1 };
	return knowledge;
}

static void extend(struct cc_knowledge *knowledge, uint32_t end, uint32_t time)
{
	if (knowledge->count && knowledge->steps[knowledge->count - 1].time == time)
		knowledge->count--;
	knowledge->steps[knowledge->count++] = (struct cc_step){ end, time };
}

struct cc_knowledge *cc_know(unsigned int position, uint32_t time)
{
	struct cc_knowledge *knowledge = make(3);

	if (!knowledge)
		return NULL;
	if (position)
		extend(knowledge, position, 0);
	extend(knowledge, position + 1, time);
	extend(knowledge, UINT32_MAX, 0);
	return knowledge;
}

int cc_learn(struct cc_knowledge **knowledge, struct cc_knowledge *news)
{
	struct cc_knowledge *both = news ? make((*knowledge)->count + news->count) : NULL;
	const struct cc_step *a, *b;

	if (!both) {
		cc_forget(news);
		return -ENOMEM;
	}
	a = (*knowledge)->steps;
	b = news->steps;
	for (uint32_t end = 0; end < UINT32_MAX; a += a->end == end, b += b->end == end) {
		end = min_size(a->end, b->end);
		extend(both, end, max_size(a->time, b->time));
	}
	cc_forget(news);
	cc_forget(*knowledge);
	*knowledge = both;
	return 0;
}

void cc_forget(struct cc_knowledge *knowledge)
{
	if (knowledge && !--knowledge->references)
		free(knowledge);
}

uint32_t cc_known_time(const struct cc_knowledge *knowledge, unsigned int position)
{
	const struct cc_step *step = knowledge->steps;

	while (step->end <= position)
		step++;
	return step->time;
}

unsigned int cc_first_unknown(const struct cc_knowledge *knowledge)
{
	const struct cc_step *step = knowledge->steps;

	while (step->time)
		step++;
	return step == knowledge->steps ? 0 : step[-1].end;
}
