// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/config.h"
#include "base/settings.h"
#include "base/thread.h"
#include "plan/plan.h"

#define MAX_CONFIG_BYTES 4096
#define DEFAULT_PIN_CACHE_MB 1024

static int copy_fields(struct collcomm_config *fields, const struct collcomm_config *given)
{
	size_t size, unit;

	*fields = (struct collcomm_config)COLLCOMM_CONFIG_INIT;
	if (!given)
		return 0;
	size = given->size;
	if (size < sizeof(given->size))
		return cc_error(-EINVAL, "config.size is %zu; start from COLLCOMM_CONFIG_INIT",
				size);
	if (size > MAX_CONFIG_BYTES)
		return cc_error(-E2BIG,
				"config.size is %zu, above %d; start from COLLCOMM_CONFIG_INIT",
				size, MAX_CONFIG_BYTES);
	/* A field that the size cuts through takes its default. */
	unit = size < offsetof(struct collcomm_config, domain) ? sizeof(int) : sizeof(void *);
	memcpy(fields, given, min_size(size / unit * unit, sizeof(*fields)));
	return 0;
}

static int check_unknown_fields(const struct collcomm_config *given)
{
	for (size_t i = sizeof(*given); given && i < given->size; i++)
		if (((const char *)given)[i])
			return cc_error(-E2BIG,
					"config sets a field at byte %zu that this version of collcomm does not know",
					i);
	return 0;
}

static int fill_int(int *field, enum cc_setting setting)
{
	return *field == COLLCOMM_DEFAULT ? cc_getenv_int(cc_settings[setting].name, field) : 0;
}

static int or_default(int field, int fallback)
{
	return field == COLLCOMM_DEFAULT ? fallback : field;
}

static int fill_text(const char **field, enum cc_setting setting, const char *name)
{
	*field = *field ?: cc_setting(setting);
	if (*field && strnlen(*field, CC_MAX_NAME + 1) > CC_MAX_NAME)
		return cc_error(-EINVAL, "%s is longer than %d bytes", name, CC_MAX_NAME);
	return 0;
}

int cc_check_timeout(int timeout_ms)
{
	if (timeout_ms < -1)
		return cc_error(-EINVAL, "timeout_ms is %d; it must be at least 0, or -1 for none",
				timeout_ms);
	return 0;
}

int cc_check_nranks(int nranks)
{
	if (nranks < 1 || nranks > CC_MAX_RANKS)
		return cc_error(-EINVAL, "nranks is %d; it must be 1 to %d", nranks, CC_MAX_RANKS);
	return 0;
}

static int check_rank(const char *name, int rank, int nranks)
{
	if (rank < 0 || rank >= nranks)
		return cc_error(-EINVAL, "%s is %d; with %d ranks it must be 0 to %d", name, rank,
				nranks, nranks - 1);
	return 0;
}

static int ask_launcher(struct collcomm_config *fields)
{
	struct cc_launch launch;
	int err = cc_launch_read(&launch);

	if (err || !launch.launcher)
		return err;
	fields->nranks = or_default(fields->nranks, launch.nranks);
	fields->rank = or_default(fields->rank, fields->nranks == 1 ? 0 : launch.rank);
	if (launch.many_hosts && fields->nranks == launch.nranks)
		return cc_error(-EOPNOTSUPP,
				"%s spread the job over several hosts, and this version runs on one",
				launch.launcher);
	return 0;
}

static int resolve_ranks(struct cc_job *job, struct collcomm_config *fields)
{
	int err;

	/* A caller who asks for one rank means this process, whatever launched it. */
	if (fields->nranks == 1)
		fields->rank = or_default(fields->rank, 0);
	err = fill_int(&fields->nranks, CC_SETTING_NRANKS);
	err = err ?: fill_int(&fields->rank, CC_SETTING_RANK);
	if (!err && (fields->nranks == COLLCOMM_DEFAULT || fields->rank == COLLCOMM_DEFAULT))
		err = ask_launcher(fields);
	job->terms.nranks = or_default(fields->nranks, 1);
	job->rank = or_default(fields->rank, 0);
	err = err ?: cc_check_nranks(job->terms.nranks);
	if (!err && job->terms.nranks > 1 && fields->rank == COLLCOMM_DEFAULT)
		return cc_error(-EINVAL,
				"nranks is %d, but no rank is given; set it, or COLLCOMM_RANK",
				job->terms.nranks);
	if (!err && job->rank && fields->nranks == COLLCOMM_DEFAULT)
		return cc_error(-EINVAL,
				"rank is %d, but no nranks is given; set it, or COLLCOMM_NRANKS",
				job->rank);
	return err ?: check_rank("rank", job->rank, job->terms.nranks);
}

static int resolve_name(struct cc_job *job, struct collcomm_config *fields)
{
	const char *id = fields->id ? fields->id->text : NULL;
	char user[16];
	int err;

	if (!id && !fields->address && !fields->rank_table && !fields->exchange) {
		id = fields->secret ? NULL : cc_setting(CC_SETTING_ID);
		fields->address = cc_setting(CC_SETTING_ADDRESS);
		fields->rank_table = cc_setting(CC_SETTING_RANK_TABLE);
	}
	if (!!id + !!fields->address + !!fields->rank_table + !!fields->exchange > 1)
		return cc_error(-EINVAL,
				"give at most one of id, address, rank_table and exchange");
	if (fields->address || fields->rank_table)
		return cc_error(-EOPNOTSUPP,
				"this version runs on one host, and takes no %s; use an id, or a domain",
				fields->address ? "address" : "rank table");
	err = fill_text(&fields->domain, CC_SETTING_DOMAIN, "domain");
	err = err ?: fill_text(&fields->secret, CC_SETTING_SECRET, "secret");
	if (!err && id)
		err = cc_id_check(id);
	if (err)
		return err;
	snprintf(user, sizeof(user), "%u", geteuid());
	cc_digest_add(&job->name, user);
	if (id || fields->secret)
		cc_digest_add(&job->name, id ?: fields->secret);
	else
		cc_launch_identify(&job->name);
	cc_digest_add(&job->name, fields->domain);
	cc_digest_add(&job->terms.host_id, cc_setting(CC_SETTING_HOST_ID));
	job->socket_dir = cc_setting(CC_SETTING_SOCKET_DIR);
	return 0;
}

static int resolve_transports(struct cc_job *job, const char *list)
{
	static const char *const known[] = { "shm", "kmod", "verbs", "tcp" };
	static const char separators[] = ", ";

	for (const char *name = list + strspn(list, separators); *name;) {
		size_t length = strcspn(name, separators), i = 0;

		while (i < ARRAY_SIZE(known) &&
		       (strlen(known[i]) != length || strncasecmp(name, known[i], length) != 0))
			i++;
		if (i == ARRAY_SIZE(known))
			return cc_error(-EINVAL,
					"transports names \"%.*s\"; the names are kmod, shm, verbs and tcp",
					(int)min_size(length, 64), name);
		job->allows_shm |= i == 0;
		job->allows_kmod |= i == 1;
		name += length + strspn(name + length, separators);
	}
	if (!list[strspn(list, separators)])
		return cc_error(-EINVAL, "transports names none; allow at least shm or kmod");
	if (!job->allows_shm && !job->allows_kmod)
		return cc_error(-ENODEV,
				"transports is \"%.64s\", but this version has only kmod and shm",
				list);
	return 0;
}

static int resolve_pin_cache(struct cc_job *job)
{
	int megabytes = DEFAULT_PIN_CACHE_MB;
	int err = cc_getenv_int(cc_settings[CC_SETTING_PIN_CACHE_MB].name, &megabytes);

	if (megabytes < 0)
		return cc_error(-EINVAL, "COLLCOMM_PIN_CACHE_MB is %d; it must be at least 0",
				megabytes);
	job->pin_cache_bytes = megabytes * CC_MIB;
	return err;
}

static int resolve_one_sided(struct cc_config *config)
{
	const char *cpus = cc_setting(CC_SETTING_THREAD_CPUS);
	int cross_memory = 1;
	int err = cc_getenv_int(cc_settings[CC_SETTING_CROSS_MEMORY].name, &cross_memory);

	if (cross_memory & ~1)
		return cc_error(-EINVAL, "COLLCOMM_CROSS_MEMORY is %d; it must be 0 or 1",
				cross_memory);
	if (cpus && !cc_cpus_parse(&config->thread_cpus, cpus))
		return cc_error(-EINVAL,
				"COLLCOMM_THREAD_CPUS is \"%.64s\"; it must list CPUs below %d, such as 0,4-7",
				cpus, CC_MAX_CPUS);
	config->cross_memory = cross_memory;
	return err;
}

static int resolve_algorithm(struct cc_config *config)
{
	const char *name = cc_setting(CC_SETTING_ALGORITHM);

	if (name && !cc_same_name(name, "auto")) {
		config->algorithm = cc_algorithm_name(name);
		if (!config->algorithm)
			return cc_error(-EINVAL,
					"COLLCOMM_ALGORITHM is \"%.64s\"; use auto, one-shot, two-shot, ring or halving-doubling",
					name);
	}
	snprintf(config->job.terms.algorithm, sizeof(config->job.terms.algorithm), "%s",
		 config->algorithm ?: "auto");
	return 0;
}

static int resolve_behaviour(struct cc_config *config, struct collcomm_config *fields)
{
	struct cc_job *job = &config->job;
	int wrap_after = 0;
	int err = fill_int(&fields->timeout_ms, CC_SETTING_TIMEOUT_MS);

	err = err ?: fill_int(&fields->root, CC_SETTING_ROOT);
	err = err ?: fill_int(&fields->deterministic, CC_SETTING_DETERMINISTIC);
	err = err ?: fill_text(&fields->transports, CC_SETTING_TRANSPORTS, "transports");
	err = err ?: cc_getenv_int(cc_settings[CC_SETTING_WRAP_AFTER].name, &wrap_after);
	if (err)
		return err;
	job->terms.root = or_default(fields->root, 0);
	job->terms.deterministic = or_default(fields->deterministic, 0);
	job->timeout_ms = or_default(fields->timeout_ms, CC_DEFAULT_TIMEOUT_MS);
	job->origin = -(uint32_t)wrap_after;
	if (fields->reserved)
		return cc_error(-EINVAL, "config.reserved is %d; it must be 0", fields->reserved);
	if (job->terms.deterministic & ~1)
		return cc_error(-EINVAL, "deterministic is %d; it must be 0 or 1",
				job->terms.deterministic);
	err = check_rank("root", job->terms.root, job->terms.nranks);
	err = err ?: cc_check_timeout(job->timeout_ms);
	err = err ?: resolve_transports(job, fields->transports ?: "kmod,shm");
	err = err ?: resolve_pin_cache(job);
	err = err ?: resolve_one_sided(config);
	err = err ?: resolve_algorithm(config);
	return err ?: cc_kernels_find(cc_setting(CC_SETTING_ISA), &config->kernels);
}

int cc_config_resolve(struct cc_config *config, const struct collcomm_config *given,
		      int local_ranks)
{
	struct cc_job *job = &config->job;
	struct collcomm_config fields;
	int err = copy_fields(&fields, given);

	*config = (struct cc_config){ .job = { .terms.nranks = local_ranks, .timeout_ms = -1 } };
	if (!err && !local_ranks) {
		job->exchange = fields.exchange;
		job->exchange_arg = fields.exchange_arg;
		err = resolve_ranks(job, &fields) ?: resolve_name(job, &fields);
		config->can_meet = !err;
	}
	err = err ?: check_unknown_fields(given);
	err = err ?: resolve_behaviour(config, &fields);
	if (!err)
		cc_host_probe(&job->host);
	return err;
}

int cc_config_resolve_part(struct cc_config *config, const struct collcomm_config *given,
			   const struct cc_config *parent)
{
	struct collcomm_config fields;
	int err = copy_fields(&fields, given) ?: check_unknown_fields(given);

	fields.root = 0;
	*config = given ? (struct cc_config){ .job.terms.nranks = 1 } : *parent;
	if (!err && given)
		err = resolve_behaviour(config, &fields);
	config->job.terms.root = 0;
	config->job.terms.host_id = parent->job.terms.host_id;
	config->job.socket_dir = cc_setting(CC_SETTING_SOCKET_DIR);
	cc_host_probe(&config->job.host);
	return err;
}
