// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <sys/socket.h>

#include "bootstrap/note.h"

void cc_note_fill(struct cc_note *note, int status, uint64_t key)
{
	*note = (struct cc_note){ CC_PROTOCOL, status, key, "" };
	if (status < 0)
		snprintf(note->text, sizeof(note->text), "%s", cc_error_text());
}

void cc_message_send(int socket, const void *message, size_t size)
{
	send(socket, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int cc_message_receive(int socket, struct cc_note *message, size_t size)
{
	ssize_t got = recv(socket, message, size, MSG_DONTWAIT);

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return -EAGAIN;
	if (got <= 0)
		return -ECONNRESET;
	if ((size_t)got != size || message->protocol != CC_PROTOCOL ||
	    message->status < -UINT16_MAX)
		return -EPROTO;
	message->text[sizeof(message->text) - 1] = '\0';
	return 0;
}
