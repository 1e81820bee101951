#include "replay/cluster/link.h"

#include "base/file.h"
#include "base/time.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TRANSFER_TIMEOUT_SECONDS = 30 };

#define PULSE_INTERVAL SECOND
#define LONGEST_SILENCE (30 * SECOND)
#define MAX_FRAME (UINT64_C(1) << 36)

void link_open(struct peer_link *link, int socket)
{
	struct timeval timeout = {.tv_sec = TRANSFER_TIMEOUT_SECONDS};
	int on = 1;

	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	link->socket = socket;
	link->last_heard = link->last_spoke = time_now();
}

void link_close(struct peer_link *link)
{
	if (link->socket >= 0)
		close(link->socket);
	link->socket = -1;
	vector_free(&link->body);
}

static bool transfer(struct peer_link *link, void *data, size_t size, bool sending, int flags)
{
	for (size_t done = 0; link->socket >= 0 && done < size;) {
		char *at = (char *)data + done;
		ssize_t part = sending ? send(link->socket, at, size - done, MSG_NOSIGNAL | flags)
				       : recv(link->socket, at, size - done, 0);

		if (part > 0)
			done += (size_t)part;
		else if (!part || errno != EINTR)
			link_close(link);
	}
	return link->socket >= 0;
}

bool link_send(struct peer_link *link, enum frame_kind kind, uint64_t number, const void *body,
	       size_t size)
{
	struct frame frame = {kind, number, size};

	link->last_spoke = time_now();
	return transfer(link, &frame, sizeof(frame), true, size ? MSG_MORE : 0) &&
	       transfer(link, (void *)body, size, true, 0);
}

bool link_send_file(struct peer_link *link, enum frame_kind kind, uint64_t number, const char *path)
{
	struct mapping file;

	if (!file_map(path, &file)) {
		link_close(link);
		return false;
	}

	bool sent = link_send(link, kind, number, file.data, file.size);

	file_unmap(&file);
	return sent;
}

bool link_receive(struct peer_link *link, struct frame *frame)
{
	struct pollfd ready = {link->socket, POLLIN, 0};

	if (link->socket < 0 || poll(&ready, 1, 0) <= 0 ||
	    !transfer(link, frame, sizeof(*frame), false, 0))
		return false;
	if (frame->size > MAX_FRAME) {
		link_close(link);
		return false;
	}
	vector_reserve(&link->body, frame->size);
	link->body.count = frame->size;

	bool received = transfer(link, link->body.items, frame->size, false, 0);

	link->last_heard = time_now();
	return received;
}

void link_keep_alive(struct peer_link *link)
{
	int64_t now = time_now();

	if (now - link->last_spoke > PULSE_INTERVAL)
		link_send(link, FRAME_PULSE, 0, NULL, 0);
	if (now - link->last_heard > LONGEST_SILENCE)
		link_close(link);
}

void links_wait(const struct peer_link *links, size_t count, int64_t longest)
{
	struct pollfd *ready = allocate(count, sizeof(*ready));

	for (size_t i = 0; i < count; i++)
		ready[i] = (struct pollfd){links[i].socket, POLLIN, 0};
	ppoll(ready, count, &(struct timespec){longest / SECOND, longest % SECOND}, NULL);
	free(ready);
}
