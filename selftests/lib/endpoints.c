// SPDX-License-Identifier: GPL-2.0
/* Addresses as people type them. Only loopback is ever connected to. */
#include "support/harness.h"
#include "support/loopback.h"

static const struct {
	const char *typed, *clean;
} forms[] = {
	{ " a.example:80 ", "a.example:80" },
	{ "a.example:80\r\n", "a.example:80" },
	{ "\"a_b-1:80\"", "a_b-1:80" },
	{ "'192.0.2.1:080'\r", "192.0.2.1:80" },
	{ "tcp://192.0.2.1:80", "192.0.2.1:80" },
	{ "TCP://[2001:db8::1]:80/", "[2001:db8::1]:80" },
	{ "[192.0.2.1]:65535", "192.0.2.1:65535" },
	/* A group of an address has four digits at most. */
	{ "2001:db8::1:29500", "[2001:db8::1]:29500" },
};

/* Wrong with or without MASTER_PORT=2950. */
static const char *const faults[] = {
	"192.0.2.1 192.0.2.2:80",
	"a,b:80",
	"192.0.2.256:80",
	"192.0.2:80",
	"192.0.2.010:80",
	"http://a:80",
	"user@a:80",
	"$HOST:80",
	"a..b:80",
	":80",
	"a:",
	"a:0",
	"a:65536",
	"a:http",
	"a:80:80",
	"a:80/path",
	"[::1:80",
	"[::1]80",
	"[]:80",
	"[fe80::1%lo]:80",
	"node[1-4]:80",
	"\"a:80",
	"2001:db8::1:2950",
};

static const char *place_in(const struct collcomm_id *id)
{
	return strchr(id->text, '@') + 1;
}

TEST(an_id_gets_the_clean_form)
{
	struct collcomm_id id;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		ASSERT_EQ(0, collcomm_id_create(&id, forms[i].typed));
		EXPECT_STREQ(forms[i].clean, place_in(&id));
	}
}

static void refuse(const struct collcomm_config *config, const char *words)
{
	struct collcomm_comm *comm;

	CHECK_EQ(-EINVAL, collcomm_init(&comm, config));
	CHECK_SAYS(words);
}

static void refuse_all(struct rank *rank)
{
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	struct collcomm_id id;
	char long_name[1024] = "";

	config.secret = "one";
	config.timeout_ms = 1;
	setenv("RANK", "1", 1);
	setenv("WORLD_SIZE", "2", 1);
	setenv("LOCAL_WORLD_SIZE", "1", 1);
	setenv("MASTER_PORT", "2950", 1);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		CHECK_EQ(-EINVAL, collcomm_id_create(&id, faults[i]));
		CHECK_SAYS(faults[i]);
		config.address = faults[i];
		refuse(&config, faults[i]);
		config.address = NULL;
		setenv("MASTER_ADDR", faults[i], 1);
		refuse(&config, "MASTER_ADDR is");
	}
	setenv("MASTER_ADDR", memset(long_name, 'a', sizeof(long_name) - 1), 1);
	refuse(&config, "255 bytes");
	setenv("MASTER_ADDR", "127.0.0.1:80", 1);
	refuse(&config, "MASTER_PORT is 2950");
	setenv("MASTER_PORT", "65536", 1);
	refuse(&config, "MASTER_PORT is 65536");
	setenv("COLLCOMM_ADDRESS", "127.0.0.1", 1);
	refuse(&config, "no port");
}

TEST(what_is_wrong_or_ambiguous_is_refused_at_once)
{
	ASSERT_RANKS(refuse_all, 1, .no_init = true);
}

/* Each rank writes the address in a way of its own. */
static void meet_as_typed(struct rank *rank)
{
	static const char *const around[][2] = {
		{ "", "" }, { " ", " \r" }, { "\"tcp://", "/\"" }, { "'", "'\n" }
	};
	const char *before = around[rank->rank][0], *after = around[rank->rank][1];
	struct collcomm_config config = COLLCOMM_CONFIG_INIT;
	int value = rank->rank + 1;
	char text[64];

	config.secret = "one";
	config.timeout_ms = PATIENCE_MS;
	set_variable("RANK", rank->rank);
	set_variable("WORLD_SIZE", rank->nranks);
	set_variable("LOCAL_WORLD_SIZE", rank->nranks / 2);
	/* The root listens after MASTER_PORT. */
	snprintf(text, sizeof(text), "%s%s:%u%s", before,
		 rank->rank % 2 ? "[127.0.0.1]" : "127.0.0.1", roots_port.number - !!rank->arg,
		 after);
	if (rank->arg && rank->rank < 2) {
		setenv("MASTER_ADDR", rank->rank ? "[127.0.0.1] " : "127.0.0.1", 1);
		snprintf(text, sizeof(text), "%s%u%s", before, roots_port.number - 1, after);
		setenv("MASTER_PORT", text, 1);
	} else if (rank->arg) {
		setenv("MASTER_ADDR", text, 1);
	} else if (rank->rank % 2) {
		setenv("COLLCOMM_ADDRESS", text, 1);
	} else {
		config.address = text;
	}
	CHECK_OK(collcomm_init(&rank->comm, &config));
	CHECK_OK(collcomm_allreduce(&value, &value, 1, COLLCOMM_INT32, COLLCOMM_SUM, rank->comm,
				    NULL));
	CHECK_EQ(10, value);
}

TEST(ranks_that_type_one_address_differently_meet)
{
	ASSERT_AT_PORT(meet_as_typed, 4);
	ASSERT_AT_PORT(meet_as_typed, 4, .arg = 1);
}

TEST_HARNESS_MAIN
