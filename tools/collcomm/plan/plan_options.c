// SPDX-License-Identifier: MIT
#include <string.h>

#include "base/settings.h"
#include "command.h"
#include "perf/perf.h"
#include "plan.h"

#define MAX_BYTES ((size_t)64 << 30)

static const char help[] =
	"Usage: collcomm plan --hosts LIST [OPTION]...\n"
	"Print the plan that a collective would run, check it, and predict its time by the model\n"
	"that the library chooses with. It starts no ranks and measures nothing.\n\n"
	"  -H, --hosts LIST        ranks on each host, as in 4,4,3; 80x8 is 80 hosts of 8.\n"
	"                          Up to 4096 ranks, or 256 on one host\n"
	"  -c, --collective NAME   allreduce reduce_scatter allgather broadcast reduce gather\n"
	"                          scatter alltoall scan exscan barrier [allreduce]\n"
	"  -b, --bytes SIZE        of one block of results; K, M and G are powers of 1024 [1M]\n"
	"  -d, --type TYPE         as for collcomm perf; or quantized: int8 to bfloat16 [float]\n"
	"  -a, --algorithm NAME    one-shot two-shot ring halving-doubling hierarchical, as\n"
	"                          COLLCOMM_ALGORITHM forces them; or a listed candidate [auto]\n"
	"  -t, --transport NAME    tcp or verbs; or shm, for which LIST is of the caches or NUMA\n"
	"                          nodes of one host [tcp]\n"
	"  -D, --deterministic     keep rank order, whatever is forced\n"
	"  -r, --rank RANK         whose plan to print [0]\n"
	"  -R, --root RANK         for a collective that has one [0]\n"
	"  -f, --full              print all of a long plan\n"
	"  -h, --help              print this\n\n"
	"The exit status is 1 if the check finds a fault.\n";

static const struct option long_options[] = {
	{ "hosts", required_argument, NULL, 'H' },
	{ "collective", required_argument, NULL, 'c' },
	{ "bytes", required_argument, NULL, 'b' },
	{ "type", required_argument, NULL, 'd' },
	{ "algorithm", required_argument, NULL, 'a' },
	{ "transport", required_argument, NULL, 't' },
	{ "deterministic", no_argument, NULL, 'D' },
	{ "rank", required_argument, NULL, 'r' },
	{ "root", required_argument, NULL, 'R' },
	{ "full", no_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{},
};

/* By pattern. A barrier is an allgather of nothing. */
static const char *const collectives[] = { "allreduce", "reduce_scatter", "allgather", "broadcast",
					   "reduce",	"gather",	  "scatter",   "alltoall",
					   "scan",	"exscan",	  "barrier" };
static const char *const media[] = { "shm", "tcp", "verbs" };

static size_t find_word(const char *what, const char *text, const char *const *words, size_t nwords)
{
	for (size_t i = 0; i < nwords; i++)
		if (cc_same_name(text, words[i]))
			return i;
	usage_error("unknown %s '%s'", what, text);
}

static size_t take_count(const char *list, const char **next)
{
	size_t digits = strspn(*next, "0123456789"), count = 0;

	for (size_t i = 0; i < digits && count <= CC_WIDE_MAX_RANKS; i++)
		count = 10 * count + ((*next)[i] - '0');
	if (!count)
		usage_error("--hosts is '%s'; it must list counts from 1, as in 4,4,3 or 80x8",
			    list);
	*next += digits;
	return count;
}

/* Gives each rank its host's number, and returns how many there are. */
static unsigned int parse_hosts(const char *list, uint32_t hosts[CC_WIDE_MAX_RANKS])
{
	unsigned int nranks = 0, host = 0;
	const char *next = list;

	do {
		size_t nhosts = 1, each = take_count(list, &next);

		if (*next == 'x') {
			next++;
			nhosts = each;
			each = take_count(list, &next);
		}
		if (nhosts * each > CC_WIDE_MAX_RANKS - nranks)
			usage_error("--hosts has over %d ranks", CC_WIDE_MAX_RANKS);
		for (size_t i = 0; i < nhosts * each; i++)
			hosts[nranks++] = host + i / each;
		host += nhosts;
	} while (*next++ == ',');
	if (next[-1])
		usage_error("--hosts is '%s'; it must list counts from 1, as in 4,4,3 or 80x8",
			    list);
	return nranks;
}

static void take_type(struct plan_request *request, const char *text)
{
	enum collcomm_dtype dtype = 0;

	request->type = text;
	if (!strcmp(text, "quantized")) {
		request->arithmetic = CC_QUANTIZED;
		request->shift = cc_dtype_shift(COLLCOMM_BFLOAT16);
		return;
	}
	while (strcmp(text, perf_dtype_name(dtype)) != 0 && strcmp(text, cc_dtype_name(dtype)) != 0)
		if (++dtype == CC_DTYPES)
			usage_error("unknown type '%s'", text);
	request->shift = cc_dtype_shift(dtype);
	request->arithmetic = cc_dtype_is_float(dtype) ? CC_FLOATS : CC_INTEGERS;
	if (cc_dtype_is_half(dtype))
		request->arithmetic = CC_HALVES;
}

static void take_option(struct plan_request *request, int letter, const char *value)
{
	switch (letter) {
	case 'c':
		request->collective = value;
		break;
	case 'b':
		request->bytes = parse_size("--bytes", value, 0, MAX_BYTES);
		break;
	case 'd':
		take_type(request, value);
		break;
	case 'a':
		request->candidate = cc_same_name(value, "auto") ? NULL : value;
		break;
	case 't':
		request->medium = find_word("transport", value, media, ARRAY_SIZE(media));
		break;
	case 'D':
		request->deterministic = true;
		break;
	case 'r':
		request->rank = parse_number("--rank", value, 0, CC_WIDE_MAX_RANKS - 1);
		break;
	case 'R':
		request->shape.root = parse_number("--root", value, 0, CC_WIDE_MAX_RANKS - 1);
		break;
	default:
		request->full = true;
	}
}

static void fit_to_collective(struct plan_request *request)
{
	size_t found =
		find_word("collective", request->collective, collectives, ARRAY_SIZE(collectives));

	request->collective = collectives[found];
	request->shape.pattern = found < CC_PATTERNS ? found : CC_PATTERN_ALLGATHER;
	if (found == CC_PATTERNS)
		request->bytes = 0;
	if (request->bytes % (1 << request->shift))
		usage_error("--bytes must be a multiple of %d for %s", 1 << request->shift,
			    request->type);
	if (request->arithmetic == CC_QUANTIZED && found != CC_PATTERN_ALLREDUCE)
		usage_error("only allreduce is quantized");
	if (!cc_has(request->shape, CC_FOLDS))
		request->arithmetic = CC_INTEGERS;
	if (found == CC_PATTERN_ALLREDUCE && request->candidate)
		request->forced = cc_algorithm_name(request->candidate);
	if (request->forced)
		request->candidate = NULL;
}

int plan_parse(struct plan_request *request, int argc, char **argv)
{
	uint32_t hosts[CC_WIDE_MAX_RANKS];
	unsigned int nranks = 0;
	int letter;

	*request = (struct plan_request){ .medium = CC_MEDIUM_SOCKETS,
					  .collective = collectives[0],
					  .bytes = CC_MIB };
	take_type(request, "float");
	while ((letter = next_option(argc, argv, "H:c:b:d:a:t:Dr:R:f", long_options, help)) >= 0) {
		if (letter == 'H')
			nranks = parse_hosts(optarg, hosts);
		else
			take_option(request, letter, optarg);
	}
	if (optind < argc)
		usage_error("it takes only options, not '%s'", argv[optind]);
	if (!nranks)
		usage_error("--hosts is missing");
	if (request->rank >= nranks || request->shape.root >= nranks)
		usage_error("--rank and --root must be below %u, the number of ranks", nranks);
	if (!hosts[nranks - 1])
		request->medium = CC_MEDIUM_MEMORY;
	if (request->medium == CC_MEDIUM_MEMORY && nranks > CC_MAX_RANKS)
		usage_error("one host has at most %d ranks", CC_MAX_RANKS);
	fit_to_collective(request);
	return cc_topology_make(&request->topology, hosts, nranks,
				request->medium != CC_MEDIUM_MEMORY);
}
