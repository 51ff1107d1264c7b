// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bootstrap/rank_table/rank_table.h"
#include "bootstrap/rank_table/rank_table_forms.h"

/* A longer path loses its start, to leave a message room for the cause. */
#define PATH_SHOWN 160

static void identify(struct cc_rank_table *table)
{
	char text[64];

	snprintf(text, sizeof(text), "%u %u", table->nranks, table->nhosts);
	cc_digest_add(&table->identity, text);
	for (unsigned int i = 0; i < table->nhosts; i++) {
		cc_digest_add(&table->identity, table->hosts[i].id);
		cc_digest_add(&table->identity, table->hosts[i].address);
	}
	for (unsigned int i = 0; i < table->nranks; i++) {
		const struct cc_table_rank *rank = &table->ranks[i];

		snprintf(text, sizeof(text), "%u %d %u", rank->host, rank->device, rank->port);
		cc_digest_add(&table->identity, text);
		cc_digest_add(&table->identity, rank->address);
	}
}

int cc_rank_table_read(struct cc_rank_table *table, const char *path)
{
	size_t hidden = strlen(path) - min_size(strlen(path), PATH_SHOWN);
	struct cc_table_draft draft = {};
	struct cc_table_text text;
	int err;

	*table = (struct cc_rank_table){};
	err = cc_table_load_text(&text, path);
	err = err ?: cc_table_parse(&draft, &text);
	err = err ?: cc_draft_finish(&draft, table);
	cc_draft_free(&draft);
	free(text.bytes);
	if (err) {
		cc_rank_table_free(table);
		return cc_error(err, "rank table %s%s: %s", hidden ? "..." : "", path + hidden,
				cc_error_text());
	}
	identify(table);
	return 0;
}

void cc_rank_table_free(struct cc_rank_table *table)
{
	free(table->ranks);
	free(table->hosts);
	*table = (struct cc_rank_table){};
}
