// SPDX-License-Identifier: MIT
/* TCP_USER_TIMEOUT is not used, because it also ends a connection whose receiver is only slow. */
#include <errno.h>
#include <netinet/in.h>

#include <linux/tcp.h>

#include "base/error.h"
#include "channel/tcp/keepalive.h"

/* Only <netinet/tcp.h> names the states, and its struct tcp_info is too old. */
#define ESTABLISHED 1
#define PROBE_INTERVAL_S 2
#define KERNEL_LIMIT_S 28

void cc_keep_alive(int socket, enum cc_idle_time idle)
{
	int probes = (KERNEL_LIMIT_S - idle) / PROBE_INTERVAL_S;

	setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ idle }, sizeof(int));
	setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ PROBE_INTERVAL_S }, sizeof(int));
	setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof(probes));
	setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){ true }, sizeof(int));
}

static struct tcp_info read_info(int socket)
{
	struct tcp_info info = {};

	getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info;
}

uint32_t cc_segments_received(int socket)
{
	struct tcp_info info = read_info(socket);

	return info.tcpi_state == ESTABLISHED ? info.tcpi_segs_in : 0;
}

uint64_t cc_silent_time(int socket)
{
	struct tcp_info info = read_info(socket);

	return min_size(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * CC_MSEC;
}

int cc_explain_silence(const bool *lost, int nranks)
{
	char ranks[CC_RANK_LIST_MAX];
	int count = cc_list_ranks(ranks, lost, nranks), first = 0;

	while (!lost[first])
		first++;
	cc_explain("the host of rank %d has been silent for %d s; it has lost power, or is cut off by the network",
		   first, CC_SILENCE_S);
	if (count > 1)
		cc_explain("%s; in all, %s are lost", cc_error_text(), ranks);
	return -ECONNRESET;
}
