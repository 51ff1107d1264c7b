// SPDX-License-Identifier: GPL-2.0
/* Reading rank tables. Nothing here resolves a name or connects to an address. */
#include <iconv.h>
#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "support/harness.h"
#include "support/oracle.h"

#include "base/error.h"
#include "bootstrap/rank_table/rank_table.h"
#include "bootstrap/rank_table/rank_table_text.h"

/* Tables from other projects, if there are any beside the top directory. */
#define COLLECTION "../shared/ranktables/"
#define ROOM (64 * CC_KIB)
#define SPACES " \t\r\n"

/* In these tables ' stands for ". */
#define V10(keys) "{'status':'completed','version':'1.0'," keys "}"
#define SERVERS(list) V10("'server_list':[" list "]")
#define DEVICES(list) SERVERS("{'server_id':'a','device':[" list "]}")
#define SERVER(keys, rank) "{" keys ",'device':[{'rank_id':'" #rank "'}]}"
#define A_AND(keys) SERVER("'server_id':'a'", 0) "," SERVER(keys, 1)
#define PODS(list)                               \
	"{'status':'completed','version':'1.2'," \
	"'server_list':[" A_AND("'server_id':'b'") "],'super_pod_list':[" list "]}"
#define POD(id, server) "{'super_pod_id':'" id "','server_list':[{'server_id':'" server "'}]}"
#define GROUP(top, keys, list) \
	"{'status':'completed'," top "'group_list':[{" keys "'instance_list':[" list "]}]}"
#define INSTANCE(keys, device) "{" keys "'server_id':'a','devices':[{'device_id':'" #device "'}]}"

#define V20(list) "{'version':'2.0','rank_list':[" list "]}"
#define RANK(rank, levels) "{'rank_id':" #rank ",'device_id':0,'level_list':[" levels "]}"
#define LAYER_0(id) "{'net_layer':0,'net_instance_id':'" id "'}"
#define HOST_LEVEL(layer, list)                                                                   \
	"{'net_layer':" #layer ",'net_instance_id':'n','position':'HOST','rank_addr_list':[" list \
	"]}"
#define ADDR(type, addr) "{'addr_type':'" type "','addr':'" addr "','ports':['0/1']}"

/* A job is each rank's host, device, port and any address, and then each host's id and address. */
static const struct {
	const char *json, *job;
} samples[] = {
	{ "{'status':'completed','version':'1.0','server_count':'1','server_list':[\n"
	  "{'server_id':'0','host_nic_ip':'reserve','device':[\n"
	  "{'device_id':'5','device_ip':'','rank_id':'1'},{'device_id':'4','rank_id':'0'}]}]}",
	  "0:4:0 0:5:0 0=0 " },
	{ "{'status':'completed','version':'1.0','server_list':[\n"
	  "{'server_id':'192.0.2.1','device':[{'rank_id':'3'},{'rank_id':'1'}]},\n"
	  "{'server_id':'b','host_ip':'192.0.2.2','container_ip':'2001:db8::2',\n"
	  "'device':[{'rank_id':'2','device_id':'0'}]},\n"
	  "{'server_id':'c.example','host_ip':'','container_ip':null,'device':[{'rank_id':'0'}]}]}",
	  "0:-1:0 1:-1:0 2:0:0 1:-1:0 c.example=c.example 192.0.2.1=192.0.2.1 b=2001:db8::2 " },
	{ "{'status':'completed','version':'1.2','server_count':'2','server_list':[\n"
	  "{'server_id':'1','host_ip':'192.0.2.1','device':[\n"
	  "{'device_id':'0','super_device_id':'0','host_port':'4000','rank_id':'0'},\n"
	  "{'device_id':'1','super_device_id':'1','host_port':'65535','rank_id':'1'}]},\n"
	  "{'server_id':'n\\u00e9','host_ip':'192.0.2.2','device':[\n"
	  "{'device_id':'0','device_port':'9','host_port':'4000','rank_id':'2'}]}],\n"
	  "'super_pod_list':[" POD("0", "1") "," POD("1", "né") "]}",
	  "0:0:4000 0:1:65535 1:0:4000 1=192.0.2.1 né=192.0.2.2 " },
	{ "{'status':'completed','deploy_mode':'lab','group_count':'1','group_list':[\n"
	  "{'device_num':'3','server_num':'2','instance_count':'3','instance_list':[\n"
	  "{'rank_id':'2','server_id':'192.0.2.1','devices':[{'device_id':'0'}]},\n"
	  "{'rank_id':'0','server_id':'192.0.2.2','devices':[{'device_id':'7'}]},\n"
	  "{'rank_id':'1','server_id':'192.0.2.2','devices':[{'device_id':'3'}]}]}]}",
	  "0:7:0 0:3:0 1:0:0 192.0.2.2=192.0.2.2 192.0.2.1=192.0.2.1 " },
	{ "{'status':'completed','group_count':'2','group_list':[\n"
	  "{'device_count':'3','instance_count':'2','instance_list':[\n"
	  "{'pod_name':'p','server_id':'192.0.2.10','devices':[{'device_id':'10'},{'device_id':'2'}]},\n"
	  "{'pod_name':'q','server_id':'192.0.2.9','devices':[{'device_id':'1'}]}]},\n"
	  "{'server_num':'1','instance_list':[\n"
	  "{'pod_name':'r','server_id':'192.0.2.9','devices':[{'device_id':'0'}]}]}]}",
	  "0:0:0 0:1:0 1:2:0 1:10:0 192.0.2.9=192.0.2.9 192.0.2.10=192.0.2.10 " },
	{ "{'version':'2.0','rank_count':'3','rank_list':[\n"
	  "{'rank_id':'2','local_id':0,'device_id':'4','level_list':[\n"
	  "{'net_layer':0,'net_instance_id':'b'}]},\n"
	  "{'rank_id':'1','level_list':[{'net_layer':'0','net_instance_id':'a','position':'DEVICE',\n"
	  "'rank_addr_list':[{'addr_type':'IPV4','addr':'192.0.2.7','ports':['0/1']}]}]},\n"
	  "{'rank_id':0,'device_id':0,'level_list':[{'net_layer':0,'net_instance_id':'b'},\n"
	  "{'net_layer':2,'position':'HOST','rank_addr_list':[{'addr':'192.0.2.1'}]},\n"
	  "{'net_layer':1,'position':'HOST','rank_addr_list':[{'addr_type':'EID','addr':'00a1'},\n"
	  "{'addr_type':'IPV6','addr':'2001:DB8::10'},{'addr':'2001:db8:0::9'}]}]}]}",
	  "0:0:0@2001:db8::9 1:-1:0 0:4:0 b= a= " },
};

#define DEVICE "server_list[0].device[0]"
#define SECOND_DEVICE "server_list[0].device[1]"
#define SECOND_INSTANCE "group_list[0].instance_list[1]"

static const struct {
	const char *json, *place, *cause;
} faults[] = {
	{ "", "it is empty", "" },
	{ "\xef\xbb\xbf", "it is empty", "" },
	{ "\xff\xfe{", "byte 2", "not valid UTF-16" },
	{ "{\n'a':[1,\n]}", "line 3, column 1", "remove the comma" },
	{ "{\r\n// one host\r\n}", "line 2, column 1", "no comments" },
	{ "{'a':1,\n'a':2}", "line 2, column 3", "duplicate" },
	{ "{'a':'\xe9'}", "line 1, column 6", "save it as UTF-8" },
	{ "{'a':\033[2J}", "line 1, column 6", "\\x1b" },
	{ "{'status':'comp", "line 1, column 15", "end of input" },
	{ "[]", "top level", "must be an object" },
	{ "{}", "status", "missing" },
	{ "{'status':'failed'}", "status", "\"failed\"" },
	{ "{'status':'completed'}", "top level", "no server_list and no group_list" },
	{ "{'status':'completed','server_list':[]}", "version", "missing" },
	{ "{'status':'completed','version':'3.0'}", "version", "3.0 is not supported" },
	{ "{'version':2}", "rank_list", "missing" },
	{ V10("'rank_list':[{}]"), "version", "must be 2.0" },
	{ "{'version':2,'status':'failed'}", "status", "\"failed\"" },
	{ "{'version':2,'rank_count':2,'rank_list':[" RANK(0, LAYER_0("a")) "]}", "rank_count",
	  "but 1 is" },
	{ V20(RANK(0, LAYER_0("a")) "," RANK(0, LAYER_0("b"))), "rank_list[1].rank_id", "is also" },
	{ V20(RANK(1, LAYER_0("a"))), "rank_list[0].rank_id", "from 0 to 0" },
	{ V20(RANK(0, "{'net_layer':1}")), "rank_list[0].level_list", "net_layer is 0" },
	{ V20(RANK(0, LAYER_0("a") "," LAYER_0("b"))), "rank_list[0].level_list[1].net_instance_id",
	  "not the one" },
	{ V20(RANK(0, HOST_LEVEL(0, ADDR("IPV4", "0.0.0.0")))),
	  "rank_list[0].level_list[0].rank_addr_list[0].addr", "not a host's" },
	{ V10("'server_group_list':[]"), "server_group_list", "inference cluster" },
	{ V10("'server_list':{}"), "server_list", "an object; it must be a list" },
	{ SERVERS(""), "server_list", "empty" },
	{ SERVERS("1"), "server_list[0]", "a number; it must be an object" },
	{ SERVERS("{}"), "server_list[0].server_id", "missing" },
	{ SERVERS("{'server_id':' '}"), "server_list[0].server_id", "empty" },
	{ SERVERS("{'server_id':1e15}"), "server_list[0].server_id", "15 digits" },
	{ SERVERS("{'server_id':'a\\u001bb'}"), "server_list[0].server_id", "a\\x1bb" },
	{ SERVERS("{'server_id':'\\u009b'}"), "server_list[0].server_id", "control character" },
	{ SERVERS("{'server_id':'a'}"), "server_list[0].device", "missing" },
	{ SERVERS(A_AND("'server_id':'a'")), "server_list[1].server_id", "of server_list[0]" },
	{ SERVERS(A_AND("'server_id':'b','host_ip':'x y'")), "server_list[1].host_ip", "\"x y\"" },
	{ V10("'server_count':3,'server_list':[" A_AND("'server_id':'b'") "]"), "server_count",
	  "3, but 2 are listed" },
	{ DEVICES("{}"), DEVICE ".rank_id", "missing" },
	{ DEVICES("{'rank_id':true}"), DEVICE ".rank_id", "true; it must be" },
	{ DEVICES("{'rank_id':-1}"), DEVICE ".rank_id", "from 0 to 16383" },
	{ DEVICES("{'rank_id':0.5}"), DEVICE ".rank_id", "whole number" },
	{ DEVICES("{'rank_id':'0x0'}"), DEVICE ".rank_id", "whole number" },
	{ DEVICES("{'rank_id':'4294967296'}"), DEVICE ".rank_id", "whole number" },
	{ DEVICES("{'rank_id':0},{'rank_id':2}"), SECOND_DEVICE ".rank_id", "from 0 to 1" },
	{ DEVICES("{'rank_id':0},{'rank_id':'0'}"), SECOND_DEVICE ".rank_id", "of " DEVICE },
	{ DEVICES("{'rank_id':0,'host_port':0}"), DEVICE ".host_port", "1 to 65535" },
	{ DEVICES("{'rank_id':0,'host_port':65536}"), DEVICE ".host_port", "1 to 65535" },
	{ DEVICES("{'rank_id':0,'host_port':9},{'rank_id':1,'host_port':9}"),
	  SECOND_DEVICE ".host_port", "9 is also" },
	{ DEVICES("{'rank_id':0,'device_id':3},{'rank_id':1,'device_id':3}"),
	  SECOND_DEVICE ".device_id", "3 is also" },
	{ PODS(POD("0", "a")), "super_pod_list", "leaves out the server \"b\"" },
	{ PODS(POD("0", "c")), "super_pod_list[0].server_list[0].server_id", "\"c\" is not in" },
	{ PODS(POD("0", "a") "," POD("0", "b")), "super_pod_list[1].super_pod_id", "is also" },
	{ PODS(POD("0", "a") "," POD("1", "b") "," POD("2", "b")),
	  "super_pod_list[2].server_list[0].server_id", "already in super_pod_list[1]" },
	{ GROUP("'group_count':2,", "", INSTANCE("", 0)), "group_count", "2, but 1 is" },
	{ GROUP("", "'instance_count':2,", INSTANCE("", 0)), "group_list[0].instance_count",
	  "but" },
	{ GROUP("", "'device_count':2,", INSTANCE("", 0)), "group_list[0].device_count", "but" },
	{ GROUP("", "'device_num':2,", INSTANCE("", 0)), "group_list[0].device_num", "but" },
	{ GROUP("", "'server_num':2,", INSTANCE("", 0) "," INSTANCE("", 1)),
	  "group_list[0].server_num", "2, but 1 is" },
	{ GROUP("'deploy_mode':'lab',", "", INSTANCE("", 0)),
	  "group_list[0].instance_list[0].rank_id", "missing" },
	{ GROUP("", "", INSTANCE("'rank_id':0,", 0) "," INSTANCE("", 1)),
	  SECOND_INSTANCE ".devices[0].rank_id", "other ranks have one" },
	{ GROUP("", "", INSTANCE("", 0) ",{'rank_id':1,'server_id':'a','devices':[{},{}]}"),
	  SECOND_INSTANCE ".devices", "is one rank" },
	{ GROUP("", "", INSTANCE("", 0) ",{'server_id':'a','devices':[{}]}"),
	  SECOND_INSTANCE ".devices[0].device_id", "missing" },
	{ GROUP("", "", INSTANCE("", 0) "," INSTANCE("", 0)),
	  SECOND_INSTANCE ".devices[0].device_id", "0 is also" },
	{ GROUP("", "", INSTANCE("", 0) "," INSTANCE("'host_ip':'b',", 1)),
	  SECOND_INSTANCE ".host_ip", "not the address" },
};

/* The file under test, and what was last read from it. */
FIXTURE(tables)
{
	int fd;
	char path[64];
	struct cc_rank_table table;
	uint64_t random;
};

typedef FIXTURE_DATA(tables) fixture_t;

static int read_bytes(fixture_t *self, const char *bytes, size_t length)
{
	if (pwrite(self->fd, bytes, length, 0) != length || ftruncate(self->fd, length))
		abort();
	cc_rank_table_free(&self->table);
	return cc_rank_table_read(&self->table, self->path);
}

static char *requote(char *to, const char *json)
{
	for (char *at = strcpy(to, json); (at = strchr(at, '\''));)
		*at = '"';
	return to;
}

static int read_json(fixture_t *self, const char *json)
{
	char text[ROOM];

	return read_bytes(self, requote(text, json), strlen(json));
}

FIXTURE_SETUP(tables)
{
	self->fd = memfd_create("table", MFD_CLOEXEC);
	ASSERT_LE(0, self->fd);
	sprintf(self->path, "/proc/self/fd/%d", self->fd);
	self->random = 1;
	if (read_json(self, "{}") == -EOPNOTSUPP)
		SKIP(return, "%s", cc_error_text());
}

FIXTURE_TEARDOWN(tables)
{
	cc_rank_table_free(&self->table);
	close(self->fd);
#ifdef __SANITIZE_ADDRESS__
	/* A test ends in _exit(), which skips the search for leaks. */
	__lsan_do_leak_check();
#endif
}

static bool blames(const char *path, const char *place, const char *cause)
{
	char start[CC_ERROR_MAX];
	int length = snprintf(start, sizeof(start), "rank table %s: %s", path, place);
	const char *text = cc_error_text();

	if (!strncmp(text, start, length) && (!*place || !text[length] || text[length] == ':') &&
	    strstr(text + length, cause))
		return true;
	fprintf(stderr, "# expected: %s ... %s\n#     seen: %s\n", start, cause, text);
	return false;
}

static size_t pick(fixture_t *self, size_t choices)
{
	return next_random(&self->random) % choices;
}

/* Writes valid JSON again: shuffled, with other spellings and line ends, and with unknown keys. */
struct saver {
	fixture_t *self;
	char *to;
	const char *newline;
	size_t damage; /* one value in this many is replaced, dropped or repeated; 0: none */
};

static const char *end_of_value(const char *at)
{
	for (int depth = 0; depth || !strchr(",:]}" SPACES, *at); at++) {
		depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
		if (*at == '"')
			for (at++; *at != '"'; at++)
				at += *at == '\\';
	}
	return at;
}

static bool is_damaged(struct saver *saver)
{
	return saver->damage && !pick(saver->self, saver->damage);
}

static void save_scalar(struct saver *saver, const char *from)
{
	int length = end_of_value(from) - from;
	bool is_number = length > 2 && *from == '"' && (from[1] != '0' || length == 3) &&
			 strspn(from + 1, "0123456789") == length - 2;
	bool is_version = !strncmp(from, "\"1.0\"", 5) || !strncmp(from, "\"1.2\"", 5) ||
			  !strncmp(from, "\"2.0\"", 5);

	if ((is_number || is_version) && pick(saver->self, 2))
		saver->to += sprintf(saver->to, "%.*s%s", length - 2, from + 1,
				     is_number && !pick(saver->self, 4) ? ".0" : "");
	else if (*from == '"' && !pick(saver->self, 8))
		saver->to += sprintf(saver->to, "\" %.*s \"", length - 2, from + 1);
	else
		saver->to = mempcpy(saver->to, from, length);
}

static void save_value(struct saver *saver, const char *from);

static void save_members(struct saver *saver, const char *from)
{
	const char *members[128], *at = from + 1, *comma = "";
	size_t count = 0;

	while (at += strspn(at, "," SPACES), !strchr("]}", *at)) {
		if (count > ARRAY_SIZE(members) - 2)
			abort();
		for (size_t n = is_damaged(saver) ? 2 * pick(saver->self, 2) : 1; n; n--)
			members[count++] = at;
		at = end_of_value(at);
		if (*from == '{')
			at = end_of_value(at + strspn(at, ":" SPACES));
	}
	*saver->to++ = *from;
	if (*from == '{' && !pick(saver->self, 4)) {
		saver->to = stpcpy(saver->to, "\"é😀\":[{\"rank_id\":99999999999999999999},null]");
		comma = ",";
	}
	for (; count; comma = ",") {
		size_t chosen = pick(saver->self, count);
		const char *member = members[chosen];

		members[chosen] = members[--count];
		saver->to += sprintf(saver->to, "%s%s", comma, saver->newline);
		if (*from == '{') {
			const char *end = end_of_value(member);

			saver->to += sprintf(saver->to, "%.*s:", (int)(end - member), member);
			member = end + strspn(end, ":" SPACES);
		}
		save_value(saver, member);
	}
	*saver->to++ = *at;
}

static void save_value(struct saver *saver, const char *from)
{
	static const char *const odd[] = {
		"null",	 "true",       "[]",	"{}",	    "[{}]",	   "\"\"",
		"0",	 "1",	       "2",	"-1",	    "0.5",	   "4096",
		"1e300", "2147483648", "\"b\"", "\"%s%n\"", "\"\\u001b\"", "\"192.0.2.1\"",
	};

	if (is_damaged(saver))
		saver->to = stpcpy(saver->to, odd[pick(saver->self, ARRAY_SIZE(odd))]);
	else if (*from == '{' || *from == '[')
		save_members(saver, from);
	else
		save_scalar(saver, from);
}

/* @variant chooses the encoding and the line ends; there are 12. Returns the length. */
static size_t save_again(fixture_t *self, char to[ROOM], const char *json, size_t variant,
			 size_t damage)
{
	static const char *const newlines[] = { "", "\n\t", "\r\n  " };
	static const char *const wide[] = { "UTF-16LE", "UTF-16BE" };
	struct saver saver = { self, to, newlines[variant % 3], damage };
	char utf8[ROOM], *from = utf8, *end = to;
	size_t length, room = ROOM;
	iconv_t converter;

	if (variant % 4)
		saver.to = stpcpy(to, "\xef\xbb\xbf");
	save_value(&saver, json + strspn(json, SPACES));
	length = saver.to - to;
	if (variant % 4 < 2)
		return length;
	memcpy(utf8, to, length);
	converter = iconv_open(wide[variant % 2], "UTF-8");
	if ((intptr_t)converter == -1 || iconv(converter, &from, &length, &end, &room))
		abort();
	iconv_close(converter);
	return end - to;
}

/* @json is what was read last. */
static bool copies_give_the_same_job(fixture_t *self, const char *json)
{
	struct cc_digest identity = self->table.identity;
	char copy[ROOM];

	for (size_t variant = 0; variant < 24; variant++) {
		int err = read_bytes(self, copy, save_again(self, copy, json, variant, 0));

		if (err || !cc_digest_equal(&identity, &self->table.identity)) {
			fprintf(stderr, "# copy %zu: %s\n", variant,
				err ? cc_error_text() : "differs");
			return false;
		}
	}
	return true;
}

TEST_F(tables, each_form_gives_its_job_however_it_is_saved)
{
	const struct cc_rank_table *table = &self->table;

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		char text[ROOM], *to = text;

		ASSERT_EQ(0, read_json(self, samples[i].json))
		TH_LOG("%s", cc_error_text());
		for (unsigned int r = 0; r < table->nranks; r++)
			to += sprintf(to, "%u:%d:%u%s%s ", table->ranks[r].host,
				      table->ranks[r].device, table->ranks[r].port,
				      *table->ranks[r].address ? "@" : "", table->ranks[r].address);
		for (unsigned int h = 0; h < table->nhosts; h++)
			to += sprintf(to, "%s=%s ", table->hosts[h].id, table->hosts[h].address);
		EXPECT_STREQ(samples[i].job, text);
		EXPECT_TRUE(copies_give_the_same_job(self, requote(text, samples[i].json)));
	}
}

TEST_F(tables, other_jobs_have_other_identities)
{
	static const char *const jobs[] = {
		DEVICES("{'rank_id':0}"),
		DEVICES("{'rank_id':0,'device_id':1}"),
		DEVICES("{'rank_id':0,'host_port':1}"),
		DEVICES("{'rank_id':0},{'rank_id':1}"),
		SERVERS(A_AND("'server_id':'b'")),
		SERVERS(A_AND("'server_id':'b','host_ip':'c'")),
		SERVERS(A_AND("'server_id':'c'")),
		SERVERS(SERVER("'server_id':'a'", 1) "," SERVER("'server_id':'b'", 0)),
	};
	struct cc_digest seen[ARRAY_SIZE(jobs)];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		ASSERT_EQ(0, read_json(self, jobs[i]));
		seen[i] = self->table.identity;
		for (size_t j = 0; j < i; j++)
			EXPECT_FALSE(cc_digest_equal(&seen[i], &seen[j]));
	}
}

TEST_F(tables, a_fault_names_the_file_the_place_and_the_cause)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		EXPECT_EQ(-EINVAL, read_json(self, faults[i].json))
		TH_LOG("%s", faults[i].json);
		EXPECT_TRUE(blames(self->path, faults[i].place, faults[i].cause));
	}
	EXPECT_EQ(-EINVAL, read_bytes(self, "{\0}\0", 4));
	EXPECT_TRUE(blames(self->path, "byte 1", "UTF-16 with a byte-order mark"));
	EXPECT_EQ(-EAGAIN, read_json(self, "{'status':'initializing'}"));
	EXPECT_TRUE(blames(self->path, "status", "initializing"));
}

TEST_F(tables, only_several_hosts_need_addresses)
{
	static const char *const labels[] = { "0",	   "7",	   "0x7",	   "0.0.0.0",
					      "224.0.0.1", "::",   "10.*.*.*",	   "192.0.2.256",
					      "192.0.2",   "a..b", "192.0.2.1:80", "-a" };
	char json[256];

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		sprintf(json, SERVERS(SERVER("'server_id':'%s'", 0)), labels[i]);
		EXPECT_EQ(0, read_json(self, json));
		sprintf(json, SERVERS(A_AND("'server_id':'%s','host_ip':'127.0.0.1'")), labels[i]);
		EXPECT_EQ(0, read_json(self, json));
		sprintf(json, SERVERS(A_AND("'server_id':'%s'")), labels[i]);
		EXPECT_EQ(-EINVAL, read_json(self, json));
		EXPECT_TRUE(blames(self->path, "server_list[1].server_id", "not a host's address"));
	}
}

TEST_F(tables, one_network_of_layer_0_may_be_several_servers)
{
	const char *no_device =
		"{'version':2,'rank_list':[\n"
		"{'rank_id':0,'level_list':[{'net_layer':0,'net_instance_id':'a'}]},\n"
		"{'rank_id':1,'level_list':[{'net_layer':0,'net_instance_id':'a'}]}]}";

	ASSERT_EQ(0, read_json(self, no_device));
	EXPECT_FALSE(self->table.spread);
	ASSERT_EQ(0, read_json(self, V20(RANK(0, LAYER_0("a")) "," RANK(1, LAYER_0("a")))));
	EXPECT_TRUE(self->table.spread);
}

/* Hosts of 64 ranks, which have no rank_id. */
static int read_many_ranks(fixture_t *self, char *text, int nranks)
{
	char *to = stpcpy(text, "{\"status\":\"completed\",\"group_list\":[{\"instance_list\":[");

	for (int i = 0; i < nranks; i++) {
		if (i % 64 == 0)
			to += sprintf(to, "%s{\"server_id\":\"h%d\",\"devices\":[", i ? "]}," : "",
				      i);
		to += sprintf(to, "%s{\"device_id\":%d}", i % 64 ? "," : "", i % 64);
	}
	return read_bytes(self, text, stpcpy(to, "]}]}]}") - text);
}

TEST_F(tables, limits_hold)
{
	static char text[8 * ROOM];

	ASSERT_EQ(0, read_many_ranks(self, text, CC_TABLE_MAX_RANKS));
	EXPECT_EQ(CC_TABLE_MAX_RANKS, self->table.nranks);
	EXPECT_STREQ("h4032", self->table.hosts[63].id);
	EXPECT_EQ(-EINVAL, read_many_ranks(self, text, CC_TABLE_MAX_RANKS + 1));
	EXPECT_TRUE(blames(self->path, "group_list[0].instance_list[256].devices[0]", "16384"));

	sprintf(text, SERVERS(SERVER("'server_id':'%0*d'", 0)), CC_TABLE_NAME_MAX - 1, 0);
	EXPECT_EQ(0, read_json(self, text));
	sprintf(text, SERVERS(SERVER("'server_id':'%0*d'", 0)), CC_TABLE_NAME_MAX, 0);
	EXPECT_EQ(-EINVAL, read_json(self, text));
	EXPECT_TRUE(blames(self->path, "server_list[0].server_id", "the limit is 255"));

	EXPECT_EQ(-EINVAL, read_bytes(self, memset(text, '[', ROOM), ROOM));
	EXPECT_TRUE(blames(self->path, "line 1, column 2049", "depth"));

	ASSERT_EQ(0, ftruncate(self->fd, CC_TABLE_MAX_BYTES + 1));
	EXPECT_EQ(-EINVAL, cc_rank_table_read(&self->table, self->path));
	EXPECT_TRUE(blames(self->path, "", "the limit is 8 MiB"));
}

static bool is_a_job(const struct cc_rank_table *table)
{
	unsigned int hosts_seen = 0;

	for (unsigned int i = 0; i < table->nranks; i++) {
		const struct cc_table_rank *rank = &table->ranks[i];

		if (rank->host > hosts_seen || rank->device < -1 || rank->port > UINT16_MAX)
			return false;
		hosts_seen += rank->host == hosts_seen;
	}
	for (unsigned int i = 0; i < table->nhosts; i++)
		if (!table->hosts[i].id[0])
			return false;
	return hosts_seen && hosts_seen == table->nhosts;
}

static bool is_a_refusal(const fixture_t *self, int err)
{
	for (const char *at = cc_error_text(); *at; at++)
		if (*at < ' ' || *at > '~')
			return false;
	return err == -EINVAL && !self->table.ranks && !self->table.hosts &&
	       blames(self->path, "", "");
}

static size_t damage_bytes(fixture_t *self, char *bytes, size_t length)
{
	size_t at = pick(self, length), other = pick(self, length);

	switch (pick(self, 4)) {
	case 0:
		return at;
	case 1:
		memmove(bytes + at, bytes + other, length - other);
		return at + length - other;
	default:
		bytes[at] = pick(self, 2) ? pick(self, 256) : bytes[other];
		return length;
	}
}

/* FUZZ_ROUNDS and FUZZ_SEED make a longer run, or another. */
TEST_F(tables, damaged_tables_give_a_job_or_a_message)
{
	long rounds = strtol(getenv("FUZZ_ROUNDS") ?: "2000", NULL, 0), jobs = 0;
	char json[ROOM], bytes[ROOM];

	self->random = strtoull(getenv("FUZZ_SEED") ?: "1", NULL, 0);
	for (long round = 0; round < rounds; round++) {
		bool by_bytes = !pick(self, 3);
		size_t length;
		int err;

		requote(json, samples[pick(self, ARRAY_SIZE(samples))].json);
		length = save_again(self, bytes, json, pick(self, 12), by_bytes ? 0 : 40);
		if (by_bytes)
			length = damage_bytes(self, bytes, length);
		err = read_bytes(self, bytes, length);
		jobs += !err;
		ASSERT_TRUE(err ? is_a_refusal(self, err) : is_a_job(&self->table))
		TH_LOG("round %ld gave %d", round, err);
	}
	TH_LOG("%ld of %ld were jobs", jobs, rounds);
	EXPECT_LT(rounds / 20, jobs);
	EXPECT_GT(rounds / 2, jobs);
}

TEST_F(tables, the_collection_loads_as_its_index_says)
{
	char name[128], verdict[8], nranks[8], nhosts[8], path[256], json[ROOM];
	FILE *index = fopen(COLLECTION "index.tsv", "re");
	int count = 0;

	if (!index)
		SKIP(return, "there is no " COLLECTION);
	ASSERT_EQ(0, fscanf(index, "%*[^\n]"));
	while (fscanf(index, "%127s %7s %7s %7s%*[^\n]", name, verdict, nranks, nhosts) == 4) {
		FILE *file;
		int err;

		count++;
		sprintf(path, COLLECTION "%s", name);
		file = fopen(path, "re");
		ASSERT_NE(NULL, file);
		json[fread(json, 1, ROOM - 1, file)] = '\0';
		fclose(file);
		cc_rank_table_free(&self->table);
		err = cc_rank_table_read(&self->table, path);
		ASSERT_STREQ(verdict, err ? "error" : "ok")
		TH_LOG("%s: %s", name, cc_error_text());
		if (err) {
			EXPECT_TRUE(blames(path, "", ": "));
			continue;
		}
		EXPECT_EQ(strtoul(nranks, NULL, 10), self->table.nranks);
		EXPECT_EQ(strtoul(nhosts, NULL, 10), self->table.nhosts);
		EXPECT_TRUE(copies_give_the_same_job(self, json));
	}
	fclose(index);
	EXPECT_LT(0, count);
}

TEST_HARNESS_MAIN
