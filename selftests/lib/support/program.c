// SPDX-License-Identifier: GPL-2.0
/*
 * A program is a sequence of steps, each of which can complete by itself once the earlier ones
 * have. Every rank makes its calls in that order, and streams, groups and the library's own orders
 * only make a call wait for earlier ones. So the earliest unfinished step can always run, however
 * each rank chooses its streams, groups and delays.
 *
 * All ranks follow all steps, also those of communicators that they are not in. What they must
 * agree on comes from common(), which they call equally often, and the rest from own().
 */
#include <string.h>
#include <sys/mman.h>

#include "program.h"
#include "transfers.h"

#define STREAMS 3
#define MAX_TEAMS 7
#define MAX_WINDOWS 8
#define MAX_MESSAGES 6
#define MAX_PUTS 3
#define LARGEST (SCALED_DOWN ? 600 * CC_KIB : 1200 * CC_KIB)
#define WINDOW_BYTES (3 * LARGEST)
/* From a death to a survivor's error. */
#define BOUND (SCALED_DOWN ? 4 * CC_SEC : CC_SEC)
/* Of the noticeboard's flags. */
#define DEATH_SEEN 0

/* A communicator. The first is the job's. */
struct team {
	struct collcomm_comm *comm;
	int size; /* 0: destroyed */
	int me; /* -1: this rank is not in it */
};

enum memory_kind {
	FROM_LIBRARY,
	FROM_HEAP,
	PRIVATE_PAGES,
	SHARED_PAGES,
	MEMORY_KINDS
};

/* Its memory stays to the end, and is blank wherever no unchecked item lies. */
struct window {
	struct team *team;
	struct collcomm_window *handle;
	unsigned int open; /* a bit for each of the team's ranks that has not deregistered it */
	size_t used; /* on all ranks, since the last checkpoint */
	enum memory_kind kind;
	char *allocation;
	char *start;
};

/* This rank's buffers for one call, and what they must hold after it. */
struct item {
	struct item *next;
	enum {
		TRANSFER, /* or the source of a put, which is checked like that of a send */
		LANDING,
		QUANTIZED
	} kind;
	struct transfer transfer;
	struct call call;
	struct team *team;
	char *landing;
	char *expected;
	size_t bytes;
	struct collcomm_stream *stream;
	bool launched;
	bool checked;
	int callbacks; /* that are still to come */
};

struct program {
	struct rank *rank;
	struct program_terms terms;
	uint64_t common;
	uint64_t own;
	int err; /* the first */
	bool grouped;
	bool handles_due; /* at the end of the group */
	struct collcomm_stream *streams[STREAMS];
	struct team teams[MAX_TEAMS];
	int nteams;
	struct window windows[MAX_WINDOWS];
	int nwindows;
	struct item *items; /* since the last checkpoint, newest first */
	struct item *followed_up; /* the newest that follow_up() has seen */
};

static size_t common(struct program *program, size_t limit)
{
	return next_random(&program->common) % limit;
}

static size_t own(struct program *program, size_t limit)
{
	return next_random(&program->own) % limit;
}

/* Only the victim's death may fail a call, or the aborts of those who have seen it. */
static bool succeeds(struct program *program, int err)
{
	if (!err)
		return true;
	if (program->terms.victim < 0 || !READ_ONCE(program->rank->shared->time))
		FAIL("a call failed with %d, and nobody was killed", err);
	if (err == -ECONNRESET)
		raise_flag(program->rank, DEATH_SEEN);
	CHECK(err == -ECONNRESET || err == -ECANCELED);
	CHECK(READ_ONCE(program->rank->shared->flags[DEATH_SEEN]));
	program->err = program->err ?: err;
	return false;
}

static size_t draw_bytes(struct program *program, size_t largest)
{
	const size_t limits[] = { 1, 40, 40, 300, 300, 9000, 9000, 9000, 70000, 140000 };

	if (!common(program, 7))
		return largest - common(program, largest / 8);
	return common(program, min_size(limits[common(program, ARRAY_SIZE(limits))], largest));
}

static struct collcomm_stream *draw_stream(struct program *program)
{
	return own(program, 3) ? program->streams[own(program, STREAMS)] : NULL;
}

/* One of the team's that all of @ranks still have, or NULL. */
static struct window *draw_window(struct program *program, struct team *team, unsigned int ranks)
{
	size_t first = common(program, MAX_WINDOWS);

	for (int i = 0; i < program->nwindows; i++) {
		struct window *window = &program->windows[(first + i) % program->nwindows];

		if (window->team == team && window->open && (window->open & ranks) == ranks)
			return window;
	}
	return NULL;
}

/* Returns the offset, or -1 if there is no room. */
static ssize_t reserve(struct window *window, size_t bytes)
{
	bytes = align_up(bytes, CC_LINE) + CC_LINE;
	if (!window || bytes > WINDOW_BYTES - window->used)
		return -1;
	window->used += bytes;
	return window->used - bytes;
}

/* Mostly in a window, where all ranks then have the same room; else NULL. */
static char *draw_memory(struct program *program, struct team *team, size_t bytes)
{
	struct window *window = common(program, 4) ? draw_window(program, team, 0) : NULL;
	ssize_t offset = reserve(window, bytes);

	return offset >= 0 && team->me >= 0 && own(program, 16) ? window->start + offset : NULL;
}

static struct item *add_item(struct program *program, struct item value)
{
	struct item *item = malloc(sizeof(*item));

	CHECK(item);
	*item = value;
	item->next = program->items;
	program->items = item;
	return item;
}

static void check_item(struct item *item)
{
	if (item->checked || !item->launched)
		return;
	item->checked = true;
	if (item->kind == TRANSFER) {
		verify_transfer(&item->transfer);
	} else if (item->kind == QUANTIZED) {
		verify_call(item->team->comm, &item->call);
	} else {
		if (memcmp(item->landing, item->expected, item->bytes) != 0)
			FAIL("puts into %zu bytes are wrong after their signals", item->bytes);
		memset(item->landing, BLANK, item->bytes);
	}
}

static void check_in_callback(int status, void *arg)
{
	struct item *item = arg;

	item->callbacks--;
	if (!status)
		check_item(item);
}

/* After a failure too, since the call that follows may be on a communicator that works. */
static void fill_in_callback(int status, void *arg)
{
	struct item *item = arg;

	fill_transfer(&item->transfer);
}

/* Half of the inputs on streams are written only when the stream gets to them. */
static struct item *add_transfer(struct program *program, struct team *team,
				 struct transfer transfer, bool may_call_back)
{
	struct item *item = add_item(program, (struct item){ .transfer = transfer });

	item->stream = draw_stream(program);
	vary_transfer(&item->transfer, next_random(&program->own));
	place_transfer(team->comm, &item->transfer);
	if (item->stream && may_call_back && !program->grouped && own(program, 2))
		CHECK_OK(collcomm_stream_callback(item->stream, fill_in_callback, item));
	else
		fill_transfer(&item->transfer);
	return item;
}

static void launch(struct program *program, struct team *team, struct transfer transfer,
		   bool may_call_back)
{
	struct item *item = add_transfer(program, team, transfer, may_call_back);

	item->launched =
		succeeds(program, launch_transfer(team->comm, &item->transfer, item->stream));
}

/* Checks the new items that have completed, and has streams check some of the others. */
static void follow_up(struct program *program)
{
	for (struct item *item = program->items; item != program->followed_up; item = item->next) {
		if (!item->stream && !program->err) {
			check_item(item);
		} else if (item->stream && own(program, 2)) {
			item->callbacks++;
			CHECK_OK(collcomm_stream_callback(item->stream, check_in_callback, item));
		}
	}
	program->followed_up = program->items;
}

static void end_group(struct program *program)
{
	if (program->grouped)
		succeeds(program, collcomm_group_end());
	program->grouped = false;
	program->handles_due = false;
	follow_up(program);
}

static void synchronize(struct program *program, struct collcomm_stream *stream, bool polls)
{
	int err;

	end_group(program);
	/* A rank that has failed must abort before it waits again. */
	if (program->err)
		return;
	while ((err = polls ? collcomm_stream_query(stream) :
			      collcomm_stream_synchronize(stream)) == -EAGAIN)
		cc_nap(50 * CC_USEC);
	if (!succeeds(program, err))
		return;
	for (struct item *item = program->items; item; item = item->next)
		if (item->stream == stream)
			check_item(item);
}

static void synchronize_all(struct program *program)
{
	for (int i = 0; i < STREAMS; i++)
		synchronize(program, program->streams[i], false);
}

static void step_collective(struct program *program, struct team *team)
{
	enum transfer_kind kind = common(program, COLLECTIVES);
	size_t blocks = has_trait(kind, SENDS_EACH | RECEIVES_EACH) ? team->size : 1;
	size_t bytes = draw_bytes(program, LARGEST / blocks);
	struct transfer transfer = draw_transfer(kind, bytes, next_random(&program->common));

	transfer.root = common(program, team->size);
	transfer.memory = draw_memory(program, team, transfer_room(kind, bytes, team->size));
	if (team->me >= 0)
		launch(program, team, transfer, true);
}

static void step_quantized(struct program *program, struct team *team)
{
	struct call call = { .dtype = COLLCOMM_FLOAT16 + common(program, 3) };
	struct item *item;

	call.channels = 1 + common(program, 20);
	call.count = call.channels * common(program, 30);
	call.seed = next_random(&program->common);
	if (team->me < 0)
		return;
	item = add_item(program, (struct item){ .kind = QUANTIZED, .call = call, .team = team });
	prepare_call(team->comm, &item->call);
	item->launched = succeeds(program, make_call(team->comm, &item->call));
}

struct message {
	int from;
	int to;
	struct transfer ends[2]; /* the send, and the receive */
};

static struct message draw_message(struct program *program, struct team *team)
{
	size_t bytes = draw_bytes(program, LARGEST);
	uint64_t seed = next_random(&program->common);
	struct message message = { .from = common(program, team->size) };

	message.to = common(program, team->size);
	for (int end = 0; end < 2; end++) {
		struct transfer *transfer = &message.ends[end];

		*transfer = draw_transfer(SEND + end, bytes, seed);
		transfer->root = end ? message.from : message.to;
		transfer->memory = draw_memory(program, team, transfer_room(SEND, bytes, 1) / 2);
	}
	return message;
}

/* Messages that may cross go in a group, where each rank interleaves its ends as it likes. */
static void step_messages(struct program *program, struct team *team)
{
	size_t count = common(program, 2) ? 1 : 1 + common(program, MAX_MESSAGES), next[2] = {};
	struct message messages[MAX_MESSAGES];
	bool alone;

	for (size_t i = 0; i < count; i++)
		messages[i] = draw_message(program, team);
	alone = count == 1 && messages[0].from != messages[0].to;
	if (!alone)
		CHECK_OK(collcomm_group_start());
	while (next[0] < count || next[1] < count) {
		int end = next[0] == count || (next[1] < count && own(program, 2));
		struct message *message = &messages[next[end]++];

		if (team->me == (end ? message->to : message->from))
			launch(program, team, message->ends[end], alone);
	}
	if (!alone)
		succeeds(program, collcomm_group_end());
}

/* Puts from one rank into one region, where later ones overwrite parts of earlier ones. */
struct volley {
	struct window *window;
	int target;
	size_t region;
	size_t bytes;
	struct collcomm_wait wait;
	char *expected; /* at the target */
};

static void fire(struct program *program, struct volley *volley, bool first, bool signals)
{
	struct team *team = volley->window->team;
	const struct collcomm_wait *wait = &volley->wait;
	size_t skip = first ? 0 : common(program, volley->bytes + 1) / 8 * 8;
	size_t bytes = first ? volley->bytes : draw_bytes(program, LARGEST);
	struct transfer source = draw_transfer(SEND, min_size(bytes, volley->bytes - skip),
					       next_random(&program->common));
	struct collcomm_window *handle = volley->window->handle;
	size_t offset = volley->region + skip;
	struct item *item;
	int err;

	source.memory = draw_memory(program, team, transfer_room(SEND, bytes, 1) / 2);
	if (volley->expected)
		fill_seeded(volley->expected + skip, source.dtype, source.count, source.seed);
	volley->wait.count += signals;
	if (team->me != wait->peer)
		return;
	item = add_transfer(program, team, source, true);
	if (signals && own(program, 3)) {
		err = collcomm_put_signal(item->transfer.send.start, source.count, source.dtype,
					  volley->target, handle, offset, wait->signal, wait->ctx,
					  0, team->comm, item->stream);
	} else {
		err = collcomm_put(item->transfer.send.start, source.count, source.dtype,
				   volley->target, handle, offset, wait->ctx, 0, team->comm,
				   item->stream);
		if (signals && !err)
			err = collcomm_signal(volley->target, wait->signal, wait->ctx, 0,
					      team->comm, draw_stream(program));
	}
	item->launched = succeeds(program, err);
}

static void fire_volley(struct program *program, struct volley *volley,
			struct collcomm_stream *stream)
{
	struct item item = { .kind = LANDING, .bytes = volley->bytes, .stream = stream };
	struct window *window = volley->window;
	size_t count = 1 + common(program, MAX_PUTS);

	if (window->team->me == volley->target) {
		volley->expected = malloc(volley->bytes + 1);
		CHECK(volley->expected);
		memset(volley->expected, BLANK, volley->bytes);
		item.landing = window->start + volley->region;
		item.expected = volley->expected;
		add_item(program, item);
	}
	for (size_t i = 0; i < count; i++)
		fire(program, volley, !i, i == count - 1 || !common(program, 3));
}

/* Several ranks put into one, which waits for them all in one call. Few signals serve, often. */
static void step_puts(struct program *program, struct team *team)
{
	int target = common(program, team->size), nwaits = 0;
	struct collcomm_stream *stream = draw_stream(program);
	struct item *earlier = program->items;
	struct collcomm_wait waits[3];
	bool launched;

	for (size_t left = 1 + common(program, ARRAY_SIZE(waits)); left; left--) {
		struct volley volley = { .target = target, .bytes = draw_bytes(program, LARGEST) };
		ssize_t region;

		volley.wait.peer = common(program, team->size);
		volley.wait.signal = common(program, common(program, 2) ? COLLCOMM_MAX_SIGNALS : 2);
		volley.wait.ctx = common(program, common(program, 2) ? COLLCOMM_MAX_CONTEXTS : 2);
		volley.window = draw_window(program, team, 1 << target | 1 << volley.wait.peer);
		region = reserve(volley.window, volley.bytes);
		if (region < 0)
			continue;
		volley.region = region;
		fire_volley(program, &volley, stream);
		waits[nwaits++] = volley.wait;
	}
	if (team->me != target || !nwaits)
		return;
	launched = succeeds(program, collcomm_wait_signal(nwaits, waits, team->comm, stream));
	for (struct item *item = program->items; item != earlier; item = item->next)
		if (item->kind == LANDING)
			item->launched = launched;
}

static void allocate(struct window *window, enum memory_kind kind, size_t lead)
{
	int flags = MAP_ANONYMOUS | (kind == SHARED_PAGES ? MAP_SHARED : MAP_PRIVATE);
	size_t bytes = lead + WINDOW_BYTES;

	if (kind == FROM_LIBRARY)
		CHECK_OK(collcomm_mem_alloc((void **)&window->allocation, bytes));
	else if (kind == FROM_HEAP)
		window->allocation = malloc(bytes);
	else
		window->allocation = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
	CHECK(window->allocation && window->allocation != MAP_FAILED);
	window->kind = kind;
	window->start = memset(window->allocation + lead, BLANK, WINDOW_BYTES);
}

static void free_window(struct window *window)
{
	if (!window->allocation)
		return;
	if (window->kind == FROM_LIBRARY)
		CHECK_OK(collcomm_mem_free(window->allocation));
	else if (window->kind == FROM_HEAP)
		free(window->allocation);
	else
		CHECK_OK(munmap(window->allocation,
				window->start + WINDOW_BYTES - window->allocation));
}

static void step_register(struct program *program, struct team *team)
{
	bool mixed = common(program, 2);
	struct window *window;

	if (program->nwindows >= (SCALED_DOWN ? MAX_WINDOWS / 2 : MAX_WINDOWS))
		return;
	window = &program->windows[program->nwindows++];
	*window = (struct window){ team, .open = (1 << team->size) - 1 };
	if (team->me < 0)
		return;
	allocate(window, mixed ? own(program, MEMORY_KINDS) : FROM_LIBRARY, 8 * own(program, 600));
	succeeds(program, collcomm_window_register(team->comm, window->start, WINDOW_BYTES,
						   &window->handle, own(program, 2)));
	program->handles_due = true;
}

/* Its memory goes on serving as buffers. The library waits for those, but not for peers' puts. */
static void step_deregister(struct program *program, struct team *team)
{
	struct window *window = draw_window(program, team, 0);
	unsigned int ranks = common(program, 2) ? ~0U : 1U << common(program, team->size);

	if (!window)
		return;
	ranks &= window->open;
	window->open &= ~ranks;
	if (team->me < 0 || !(ranks >> team->me & 1))
		return;
	end_group(program);
	for (struct item *item = program->items; item; item = item->next)
		if (item->kind == LANDING && item->stream &&
		    (uintptr_t)item->landing - (uintptr_t)window->start < WINDOW_BYTES)
			synchronize(program, item->stream, false);
	if (!program->err)
		CHECK_OK(collcomm_window_deregister(team->comm, window->handle));
}

static void step_split(struct program *program, struct team *team)
{
	int colors[PROGRAM_MAX_RANKS] = {}, keys[PROGRAM_MAX_RANKS] = {};
	/* Written when the group ends, and always NULL. */
	static __thread struct collcomm_comm *none;
	struct collcomm_comm **handle = &none;

	if (program->nteams + 2 > MAX_TEAMS)
		return;
	for (int i = 0; i < team->size; i++) {
		colors[i] = common(program, 6) ? !common(program, 3) : -1;
		keys[i] = (int)common(program, 3) - 1;
	}
	for (int color = 0; color < 2; color++) {
		struct team *part = &program->teams[program->nteams++];

		*part = (struct team){ .me = -1 };
		for (int i = 0; i < 3 * team->size; i++) {
			int rank = i % team->size;

			if (colors[rank] != color || keys[rank] != i / team->size - 1)
				continue;
			if (rank == team->me) {
				part->me = part->size;
				handle = &part->comm;
			}
			part->size++;
		}
	}
	if (team->me < 0)
		return;
	succeeds(program,
		 collcomm_split(team->comm, colors[team->me], keys[team->me], handle, NULL));
	program->handles_due = true;
}

/* With its work still queued. */
static void step_destroy(struct program *program, struct team *team)
{
	if (team == program->teams)
		return;
	team->size = 0;
	end_group(program);
	if (program->err)
		return;
	CHECK_OK(collcomm_destroy(team->comm));
	team->comm = NULL;
}

static void step_synchronize(struct program *program, struct team *team)
{
	if (own(program, 2))
		synchronize(program, program->streams[own(program, STREAMS)], own(program, 2));
}

static void step_delay(struct program *program, struct team *team)
{
	if (!own(program, 3))
		cc_nap(own(program, 1500) * CC_USEC);
}

static void release_items(struct program *program)
{
	for (struct item *item = program->items, *next; item; item = next) {
		next = item->next;
		CHECK_EQ(0, item->callbacks);
		CHECK(item->checked || program->err);
		if (item->kind == TRANSFER && item->checked)
			check_transfer_blank(&item->transfer);
		if (item->kind == TRANSFER)
			release_transfer(&item->transfer);
		else if (item->kind == QUANTIZED)
			release_call(&item->call);
		free(item->expected);
		free(item);
	}
	program->items = NULL;
	program->followed_up = NULL;
}

/* Finds any byte that was written late or astray, and frees the windows' room for reuse. */
static void step_checkpoint(struct program *program, struct team *team)
{
	synchronize_all(program);
	if (program->err)
		return;
	release_items(program);
	for (int i = 0; i < program->nwindows; i++) {
		struct window *window = &program->windows[i];

		if (window->start && window->used)
			CHECK(*window->start == BLANK &&
			      !memcmp(window->start, window->start + 1, window->used - 1));
		window->used = 0;
	}
	succeeds(program, collcomm_barrier(program->teams->comm, NULL));
}

static const struct step {
	void (*take)(struct program *program, struct team *team);
	unsigned int percent;
} steps[] = {
	{ step_collective, 32 }, { step_quantized, 2 },	 { step_messages, 18 },
	{ step_puts, 20 },	 { step_register, 5 },	 { step_deregister, 2 },
	{ step_split, 3 },	 { step_destroy, 2 },	 { step_synchronize, 5 },
	{ step_delay, 6 },	 { step_checkpoint, 5 },
};

static void take_step(struct program *program, bool first)
{
	struct team *team =
		&program->teams[common(program, 2) ? 0 : common(program, program->nteams)];
	const struct step *step = steps;

	for (size_t left = common(program, 100); left >= step->percent; step++)
		left -= step->percent;
	if (!team->size)
		team = program->teams;
	if (team->me >= 0) {
		CHECK_EQ(team->me, collcomm_rank(team->comm));
		CHECK_EQ(team->size, collcomm_size(team->comm));
	}
	if (!program->grouped && !own(program, 6)) {
		CHECK_OK(collcomm_group_start());
		program->grouped = true;
	}
	(first ? step_register : step->take)(program, team);
	if (!program->grouped || program->handles_due || program->err || !own(program, 4))
		end_group(program);
}

/* As an application would: peers may be waiting for this rank where the victim is no member. */
static void give_up(struct program *program)
{
	for (int i = 0; i < program->nteams; i++)
		if (program->teams[i].comm)
			CHECK_OK(collcomm_abort(program->teams[i].comm));
	for (int i = 0; i < STREAMS; i++) {
		if (!succeeds(program, collcomm_stream_synchronize(program->streams[i])))
			continue;
		for (struct item *item = program->items; item; item = item->next)
			if (item->stream == program->streams[i])
				check_item(item);
	}
}

static void tear_down(struct program *program)
{
	for (int i = 0; i < program->nteams; i++)
		CHECK_OK(collcomm_destroy(program->teams[i].comm));
	program->rank->comm = NULL;
	for (int i = 0; i < STREAMS; i++)
		CHECK_OK(collcomm_stream_destroy(program->streams[i]));
	release_items(program);
	for (int i = 0; i < program->nwindows; i++)
		free_window(&program->windows[i]);
}

void run_program(struct rank *rank, struct program_terms terms)
{
	struct program program = { rank, terms, terms.seed, mix(terms.seed, rank->rank),
				   .nteams = 1 };
	int fatal_step = common(&program, terms.steps);
	bool doomed = rank->rank == terms.victim;
	uint64_t step_start = 0;

	CHECK(rank->nranks <= PROGRAM_MAX_RANKS);
	program.teams[0] = (struct team){ rank->comm, rank->nranks, .me = rank->rank };
	for (int i = 0; i < STREAMS; i++)
		CHECK_OK(collcomm_stream_create(&program.streams[i]));
	for (int step = 0; !program.err && step <= terms.steps; step++) {
		step_start = cc_now();
		if (doomed && step == fatal_step)
			kill_self_after(rank, own(&program, 2 * CC_MSEC));
		if (step < terms.steps) {
			take_step(&program, !step);
			continue;
		}
		/* The last barrier fails, however late the signal is. */
		if (doomed)
			cc_nap(PATIENCE_MS * CC_MSEC);
		step_checkpoint(&program, NULL);
	}
	CHECK(!doomed);
	CHECK_EQ(terms.victim >= 0, !!program.err);
	if (program.err) {
		give_up(&program);
		CHECK(cc_now() < max_size(READ_ONCE(rank->shared->time), step_start) + BOUND);
	}
	tear_down(&program);
}
