// SPDX-License-Identifier: MIT
/* What the launcher of this process says: its place in the job, and which job that is. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/settings.h"
#include "base/settings_check.h"
#include "bootstrap/endpoint.h"
#include "bootstrap/launchers/launcher.h"
#include "bootstrap/launchers/launcher_choice.h"

struct description {
	char text[160];
};

static struct description describe(const struct cc_claim *claim)
{
	struct description description = {};
	size_t used = 0;

	for (int i = 0; i < CC_LAUNCHER_NUMBERS && used < sizeof(description.text); i++) {
		const char *variable = claim->launcher->numbers[i];
		const char *value = variable ? cc_getenv(variable) : NULL;

		if (value)
			used += snprintf(description.text + used, sizeof(description.text) - used,
					 "%s%s=%.16s", used ? " " : "", variable, value);
	}
	return description;
}

static int explain_half(const struct cc_claim *claim, enum cc_launcher_number missing)
{
	const char *variable = claim->launcher->numbers[missing];

	if (cc_claim_is(claim, CC_BY_HYDRA) && cc_getenv("PMI_ID"))
		return cc_error(-EINVAL,
				"mpiexec -pmi-port sets PMI_ID but no PMI_SIZE; leave that option out, or set COLLCOMM_NRANKS");
	if (variable)
		return cc_error(-EINVAL,
				"the environment has %s, but no %s is given; set %s, or to run alone unset the others",
				describe(claim).text, missing == CC_ITS_RANK ? "rank" : "nranks",
				variable);
	return cc_error(-EINVAL,
			"the environment has %s from %s, which does not say how many ranks there are; set COLLCOMM_NRANKS, or to run alone unset those",
			describe(claim).text, claim->launcher->name);
}

static int take_numbers(const struct cc_claim *claim, int *rank, int *nranks)
{
	if (claim->unreadable)
		return cc_getenv_int(claim->unreadable, &(int){ 0 });
	if (*rank == COLLCOMM_DEFAULT)
		*rank = cc_claimed_rank(claim);
	if (*nranks == COLLCOMM_DEFAULT)
		*nranks = cc_claimed_nranks(claim);
	return 0;
}

static bool fits_its_size(const struct cc_claim *claim)
{
	int nranks = cc_claimed_nranks(claim);

	return cc_claimed_rank(claim) < nranks &&
	       (nranks > 1 ||
		(claim->numbers[CC_ITS_LOCAL_RANK] < 1 && claim->numbers[CC_ITS_LOCAL_RANKS] < 2));
}

static void describe_launch(struct cc_launch *launch, const struct cc_claim *claim, int nranks)
{
	int local_ranks = claim->numbers[CC_ITS_LOCAL_RANKS];
	int nhosts = claim->numbers[CC_ITS_NHOSTS];

	launch->launcher = claim->launcher->name;
	launch->rank = cc_claimed_rank(claim);
	launch->nranks = cc_claimed_nranks(claim) == COLLCOMM_DEFAULT ? nranks :
									cc_claimed_nranks(claim);
	launch->has_master = cc_claim_has_master(claim);
	launch->under_slurm = cc_claim_is(claim, CC_BY_SLURM);
	launch->many_hosts = nhosts > 1 || (local_ranks > 0 && local_ranks < launch->nranks);
	launch->hosts_unknown = nhosts < 1 && local_ranks < 1;
}

int cc_launch_place(struct cc_launch *launch, int *rank, int *nranks, unsigned int listed)
{
	const struct cc_claim *last;
	struct cc_launcher_choice choice;
	int err = 0;

	*launch = (struct cc_launch){};
	/* A caller who asks for one rank means this process, whatever launched it. */
	if (*nranks == 1 && *rank == COLLCOMM_DEFAULT)
		*rank = 0;
	if (*nranks != COLLCOMM_DEFAULT && *rank != COLLCOMM_DEFAULT)
		return 0;
	cc_choose_launcher(&choice);
	last = choice.inner ?: choice.own;
	if (choice.inner && choice.rival)
		return cc_error(-EINVAL,
				"the environment has both %s and %s, and it cannot be told which were inherited; unset those that are not this job's",
				describe(choice.inner).text, describe(choice.rival).text);
	if (choice.own)
		err = take_numbers(choice.own, rank, nranks);
	if (err || !last || (*nranks != COLLCOMM_DEFAULT && *rank != COLLCOMM_DEFAULT))
		return err;
	err = take_numbers(last, rank, nranks);
	if (err)
		return err;
	if (*nranks == COLLCOMM_DEFAULT && listed)
		*nranks = listed;
	if (*nranks == COLLCOMM_DEFAULT || *rank == COLLCOMM_DEFAULT)
		return explain_half(last, *rank == COLLCOMM_DEFAULT ? CC_ITS_RANK : CC_ITS_NRANKS);
	if (last == choice.own)
		return 0;
	if (*nranks == cc_claimed_nranks(last) && !fits_its_size(last))
		return cc_error(-EINVAL, "the environment has %s, which cannot all be this job's",
				describe(last).text);
	describe_launch(launch, last, *nranks);
	return 0;
}

const char *cc_launch_id(void)
{
	struct cc_launcher_choice choice;

	if (!cc_setting(CC_SETTING_ID))
		return NULL;
	cc_choose_launcher(&choice);
	/* Each rank of the outer job may start a job of its own, and those must not meet. */
	if (!choice.own && cc_claim_is_whole(&choice.claims[CC_BY_COLLCOMM]) &&
	    (cc_setting(CC_SETTING_RUN) || !choice.inner->launcher->by_hand))
		return NULL;
	return cc_setting(CC_SETTING_ID);
}

bool cc_launch_owns(const char *variable)
{
	bool pmi = !strcmp(variable, "PMI_RANK");
	enum cc_launcher_kind usual = pmi ? CC_BY_HYDRA : CC_BY_OPEN_MPI;
	const struct cc_claim *inner, *channel;
	struct cc_launcher_choice choice;

	cc_choose_launcher(&choice);
	inner = choice.real;
	channel = &choice.claims[pmi ? CC_BY_PMI : CC_BY_PMIX];
	if (!inner || cc_claim_is(inner, usual))
		return true;
	if (choice.claims[usual].launcher || cc_claim_is(inner, CC_BY_OPEN_MPI))
		return false;
	return !channel->launcher ||
	       (channel->age <= inner->age && cc_claims_agree(channel, inner));
}

struct identity {
	struct cc_digest *digest;
	bool local; /* it includes what differs between hosts */
	bool names_job;
};

static void add_value(struct identity *identity, const char *value)
{
	cc_digest_add(identity->digest, value);
	identity->names_job |= !!value;
}

static void add_number(struct identity *identity, int number)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", number);
	add_value(identity, text);
}

/* MPICH gives its jobs no name in the environment, but each has one proxy on a host. */
static void add_socket_owner(struct identity *identity, const char *fd)
{
	socklen_t length = sizeof(struct ucred);
	struct ucred owner;

	if (fd && !getsockopt(strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &owner, &length))
		add_number(identity, owner.pid);
}

static void add_master(struct identity *identity)
{
	struct cc_saved_error earlier = cc_save_error();
	char host[CC_HOST_NAME_MAX];
	uint16_t port;
	int err = cc_read_master(host, &port);

	cc_restore_error(&earlier);
	if (err)
		add_value(identity, cc_getenv("MASTER_PORT"));
	else
		add_number(identity, port);
	/* Hosts may know the first by different names, and each one's agent counts for itself. */
	if (identity->local) {
		cc_digest_add(identity->digest, err ? cc_getenv("MASTER_ADDR") : host);
		cc_digest_add(identity->digest, cc_getenv("TORCHELASTIC_RESTART_COUNT"));
	}
}

static void add_job(struct identity *identity, const struct cc_claim *claim)
{
	const struct cc_launcher *launcher = claim->launcher;

	cc_digest_add(identity->digest, launcher->name);
	for (size_t i = 0; i < ARRAY_SIZE(launcher->job); i++)
		add_value(identity, launcher->job[i] ? cc_getenv(launcher->job[i]) : NULL);
	if (cc_claim_has_master(claim))
		add_master(identity);
	if (identity->local && (cc_claim_is(claim, CC_BY_HYDRA) || cc_claim_is(claim, CC_BY_PMI)))
		add_socket_owner(identity, cc_getenv("PMI_FD"));
}

/* Returns whether it added anything that tells one of the launcher's jobs from another. */
static bool identify(struct cc_digest *digest, bool local)
{
	struct identity identity = { .digest = digest, .local = local };
	const char *command = cc_setting(CC_SETTING_RUN);
	struct cc_launcher_choice choice;

	cc_choose_launcher(&choice);
	if (!choice.inner)
		return false;
	/* Ranks that were numbered by hand may come from several of a launcher's jobs. */
	if (!local && choice.own && cc_claim_is_whole(choice.own) &&
	    (command || cc_claimed_nranks(choice.own) != cc_claimed_nranks(choice.inner)))
		return false;
	add_job(&identity, choice.inner);
	if (!choice.inner->launcher->by_hand)
		return identity.names_job;
	/* A script that only copied its launcher's numbers is still that launcher's job. */
	if (choice.real && cc_claimed_nranks(choice.real) == cc_claimed_nranks(choice.inner))
		add_job(&identity, choice.real);
	if (local && command && !choice.own)
		add_value(&identity, command);
	return identity.names_job;
}

void cc_launch_tag(struct cc_digest *tag)
{
	identify(tag, false);
}

void cc_launch_identify(struct cc_digest *name)
{
	identify(name, true);
}

bool cc_launch_names_job(void)
{
	return identify(&(struct cc_digest){}, true);
}
