// SPDX-License-Identifier: GPL-2.0
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "loopback.h"
#include "threads.h"

struct port roots_port;

static struct sockaddr_in on_loopback(uint16_t port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), .sin_addr = { htonl(INADDR_LOOPBACK) } };
}

static int open_socket(void)
{
	struct timeval patience = { PATIENCE_MS / 1000, 0 };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	CHECK_OK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)));
	return fd;
}

struct port reserve_port(void)
{
	struct sockaddr_in local = on_loopback(0);
	struct port port = { .socket = open_socket() };
	socklen_t length = sizeof(local);

	CHECK_OK(bind(port.socket, (struct sockaddr *)&local, length));
	CHECK_OK(getsockname(port.socket, (struct sockaddr *)&local, &length));
	port.number = ntohs(local.sin_port);
	snprintf(port.address, sizeof(port.address), "127.0.0.1:%u", port.number);
	return port;
}

int try_port(uint16_t number)
{
	struct sockaddr_in remote = on_loopback(number);
	int fd = open_socket();

	if (!connect(fd, (struct sockaddr *)&remote, sizeof(remote)))
		return fd;
	close(fd);
	return -1;
}

int connect_to_port(uint16_t number)
{
	uint64_t start = cc_now();
	int fd;

	while ((fd = try_port(number)) < 0)
		CHECK(wait_a_little(start));
	return fd;
}

bool read_fully(int socket, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		/* The end of an io_uring interrupts a read that has a timeout. */
		ssize_t got = TEMP_FAILURE_RETRY(read(socket, (char *)data + done, size - done));

		CHECK(got >= 0 || errno == ECONNRESET);
		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

void write_fully(int socket, const void *data, size_t size)
{
	ssize_t sent = send(socket, data, size, MSG_NOSIGNAL);

	CHECK(sent >= 0 || errno == ECONNRESET || errno == EPIPE);
}

void await_hang_up(int socket)
{
	char dropped[256];

	while (read_fully(socket, dropped, sizeof(dropped)))
		continue;
	close(socket);
}

void prefer_tcp(void)
{
	CHECK_OK(setenv("COLLCOMM_TRANSPORTS", "kmod,shm,tcp", 1));
}
