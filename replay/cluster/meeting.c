#include "replay/cluster/meeting.h"

#include "base/interrupt.h"
#include "base/message.h"
#include "base/time.h"
#include "format/hash.h"
#include "runtime/options.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

enum { MAX_TASKS = 65536, MAX_CALLERS = 256, CALL_TIMEOUT_SECONDS = 2, TICK_MS = 50 };

struct greeting {
	uint64_t token;
	uint32_t task, tasks;
	char host[64];
};

/* Someone who has connected and not yet shown the token. */
struct caller {
	struct greeting greeting;
	size_t received;
};

struct lobby {
	const struct meeting *meeting;
	struct peer_link *links;
	uint64_t token;
	uint32_t missing;
	struct pollfd sockets[1 + MAX_CALLERS]; /* the listener, then the callers */
	struct caller callers[1 + MAX_CALLERS];
	size_t next_seat;
};

static uint64_t number_in(const char *variable)
{
	const char *value = getenv(variable);

	return value ? strtoull(value, NULL, 10) : 0;
}

void meeting_find_place(struct meeting *meeting)
{

	static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
					    "MV2_COMM_WORLD_SIZE", "FLUX_JOB_SIZE",
					    "SLURM_STEP_NUM_TASKS"};
	uint64_t rank = launcher_rank(), size = 0;

	for (size_t i = 0; i < countof(sizes) && !size; i++)
		size = number_in(sizes[i]);
	/* A batch script has a rank and this count too, but is alone. */
	if (!size && (getenv("SLURM_STEP_ID") || !getenv("SLURM_JOB_NODELIST")))
		size = number_in("SLURM_NTASKS");
	meeting->task = rank < size && size <= MAX_TASKS ? (uint32_t)rank : 0;
	meeting->tasks = rank < size && size <= MAX_TASKS ? (uint32_t)size : 1;
}

static uint64_t token_from_text(const char *text)
{
	return text && *text ? hash_bytes(text, strlen(text)) : 0;
}

static uint64_t secret_token(void)
{
	uint64_t own = token_from_text(option_value(OPTION_TOKEN));

	return own ? own : token_from_text(getenv("OMPI_MCA_orte_precondition_transports"));
}

/* Without a shared folder: a secret that the tasks already share, or else what the tapes give. */
static uint64_t shared_token(const struct meeting *meeting)
{
	uint64_t token = secret_token();

	if (token)
		return token;
	for (size_t i = 0; meeting->set && i < meeting->set->tapes.count; i++)
		token = hash_pair(token, meeting->set->tapes.items[i]->process->identity);
	return token;
}

static struct phrase notice_path(const struct meeting *meeting)
{
	return phrase("%s/rendezvous", meeting->folder);
}

static struct phrase local_address(int socket, char port[NI_MAXSERV])
{
	struct sockaddr_storage own;
	socklen_t size = sizeof(own);
	struct phrase address = {{0}};

	if (!getsockname(socket, (struct sockaddr *)&own, &size))
		getnameinfo((struct sockaddr *)&own, size, address.text, sizeof(address.text), port,
			    port ? NI_MAXSERV : 0, NI_NUMERICHOST | NI_NUMERICSERV);
	return address;
}

/* A socket that listens on HOST:PORT or has called it, or -1. */
static int open_socket(const char *place, bool listens)
{
	struct addrinfo hints = {
		.ai_family = AF_INET, .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
	const char *port = strrchr(place, ':');
	struct addrinfo *found;

	/* A host's own name often resolves to loopback there, so a listener takes every address. */
	errno = EHOSTUNREACH;
	if (!port || getaddrinfo(listens ? NULL : phrase("%.*s", (int)(port - place), place).text,
				 port + 1, &hints, &found))
		return -1;

	int made = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
	struct timeval timeout = {.tv_sec = CALL_TIMEOUT_SECONDS};

	setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(made, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(made, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	if (made >= 0 &&
	    (listens ? bind(made, found->ai_addr, found->ai_addrlen) || listen(made, SOMAXCONN)
		     : connect(made, found->ai_addr, found->ai_addrlen))) {
		close(made);
		made = -1;
	}
	freeaddrinfo(found);
	return made;
}

/* The token, then each place to call; loopback comes last, as other hosts cannot use it. */
static bool post_notice(const struct meeting *meeting, int listener, uint64_t token)
{
	struct phrase text = phrase("%" PRIx64, token),
		      unfinished = phrase("%s.new", notice_path(meeting).text);
	struct ifaddrs *interfaces = NULL;
	char port[NI_MAXSERV];

	local_address(listener, port);
	getifaddrs(&interfaces);
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		const struct sockaddr_in *address = (const struct sockaddr_in *)at->ifa_addr;

		if (address && address->sin_family == AF_INET &&
		    address->sin_addr.s_addr != htonl(INADDR_LOOPBACK))
			phrase_add(&text, " %s:%s", inet_ntoa(address->sin_addr), port);
	}
	freeifaddrs(interfaces);
	phrase_add(&text, " 127.0.0.1:%s", port);
	return file_write(unfinished.text, text.text, strlen(text.text)) &&
	       !rename(unfinished.text, notice_path(meeting).text);
}

static void dismiss(struct lobby *lobby, size_t seat)
{
	if (lobby->sockets[seat].fd >= 0)
		close(lobby->sockets[seat].fd);
	lobby->sockets[seat] = (struct pollfd){-1, POLLIN, 0};
	lobby->callers[seat].received = 0;
}

static bool is_invited(const struct lobby *lobby, const struct greeting *greeting)
{
	return greeting->token && greeting->token == lobby->token &&
	       greeting->tasks == lobby->meeting->tasks && greeting->task &&
	       greeting->task < greeting->tasks && lobby->links[greeting->task].socket < 0;
}

/* Never blocks, so a stranger who connects and says nothing holds nobody up. */
static void hear_caller(struct lobby *lobby, size_t seat)
{
	struct caller *caller = &lobby->callers[seat];
	struct greeting *greeting = &caller->greeting;
	int socket = lobby->sockets[seat].fd;
	ssize_t size = recv(socket, (char *)greeting + caller->received,
			    sizeof(*greeting) - caller->received, MSG_DONTWAIT);

	caller->received += size > 0 ? (size_t)size : 0;
	if (size > 0 && caller->received < sizeof(*greeting))
		return;

	uint64_t answer = hash_mix(greeting->token);

	if (size > 0 && is_invited(lobby, greeting) &&
	    send(socket, &answer, sizeof(answer), MSG_NOSIGNAL) == sizeof(answer)) {
		link_open(&lobby->links[greeting->task], socket);
		lobby->links[greeting->task].host =
			phrase("%.*s", (int)sizeof(greeting->host), greeting->host);
		lobby->sockets[seat].fd = -1;
		lobby->missing--;
	}
	dismiss(lobby, seat);
}

static void receive_tasks(struct lobby *lobby)
{
	int64_t deadline = time_now() + lobby->meeting->patience;

	while (lobby->missing && time_now() < deadline && !interrupt_caught()) {
		if (poll(lobby->sockets, countof(lobby->sockets), TICK_MS) <= 0)
			continue;
		for (size_t seat = 1; seat <= MAX_CALLERS; seat++)
			if (lobby->sockets[seat].revents)
				hear_caller(lobby, seat);
		if (lobby->sockets[0].revents) {
			size_t seat = 1 + lobby->next_seat++ % MAX_CALLERS;

			dismiss(lobby, seat);
			lobby->sockets[seat].fd =
				accept4(lobby->sockets[0].fd, NULL, NULL, SOCK_CLOEXEC);
		}
	}
}

static struct phrase name_the_missing(const struct meeting *meeting, const struct peer_link *links)
{
	struct phrase text = {{0}};

	for (uint32_t task = 1; task < meeting->tasks; task++)
		if (links[task].socket < 0)
			phrase_add(&text, "%stask %u", text.text[0] ? ", " : "", task);
	return phrase(
		"%.300s did not join within %s%s", text.text,
		phrase_duration(meeting->patience).text,
		meeting->rendezvous ? "" : "; without a shared folder, use --rendezvous HOST:PORT");
}

bool meeting_host(const struct meeting *meeting, struct peer_link *links, struct phrase *address,
		  struct phrase *error)
{
	struct lobby lobby = {.meeting = meeting, .links = links, .missing = meeting->tasks - 1};
	int listener = open_socket(meeting->rendezvous ? meeting->rendezvous : ":0", true);

	if (meeting->rendezvous)
		lobby.token = shared_token(meeting);
	if (meeting->rendezvous && !secret_token())
		complain("whoever has these tapes can join this replay; give every task the same "
			 "secret in FABTAPE_TOKEN");
	if (listener < 0 ||
	    (!meeting->rendezvous && (getrandom(&lobby.token, sizeof(lobby.token), 0) < 0 ||
				      !post_notice(meeting, listener, lobby.token)))) {
		*error = phrase("cannot listen for the other tasks: %s", strerror(errno));
		return false;
	}
	for (size_t seat = 0; seat <= MAX_CALLERS; seat++)
		lobby.sockets[seat] = (struct pollfd){seat ? -1 : listener, POLLIN, 0};
	receive_tasks(&lobby);
	for (size_t seat = 0; seat <= MAX_CALLERS; seat++)
		dismiss(&lobby, seat);
	if (!meeting->rendezvous)
		unlink(notice_path(meeting).text);
	for (uint32_t task = 1; task < meeting->tasks && !strncmp(address->text, "127.", 4); task++)
		if (links[task].socket >= 0)
			*address = local_address(links[task].socket, NULL);
	*error = name_the_missing(meeting, links);
	return !lobby.missing;
}

static bool call(const struct meeting *meeting, const char *place, uint64_t token,
		 struct peer_link *link)
{
	struct greeting greeting = {token, meeting->task, meeting->tasks, {0}};
	int socket = open_socket(place, false);
	uint64_t answer = 0;

	gethostname(greeting.host, sizeof(greeting.host) - 1);
	if (socket < 0)
		return false;
	if (send(socket, &greeting, sizeof(greeting), MSG_NOSIGNAL) != sizeof(greeting) ||
	    recv(socket, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer) ||
	    answer != hash_mix(token)) {
		close(socket);
		return false;
	}
	link_open(link, socket);
	return true;
}

static bool call_from_notice(const struct meeting *meeting, struct peer_link *link)
{
	struct mapping file;

	if (!file_map(notice_path(meeting).text, &file))
		return false;

	struct phrase text =
		phrase("%.*s", (int)file.size, file.size ? (const char *)file.data : "");
	char *rest;
	uint64_t token = strtoull(text.text, &rest, 16);

	file_unmap(&file);
	for (const char *place; (place = strsep(&rest, " "));)
		if (call(meeting, place, token, link))
			return true;
	return false;
}

bool meeting_join(const struct meeting *meeting, struct peer_link *link, struct phrase *address,
		  struct phrase *error)
{
	int64_t deadline = time_now() + meeting->patience;
	uint64_t token = shared_token(meeting);

	if (meeting->rendezvous && !token) {
		*error = phrase(
			"task %u cannot read the tapes, and so has no token; give every task the "
			"same secret in FABTAPE_TOKEN",
			meeting->task);
		return false;
	}
	while (time_now() < deadline && !interrupt_caught()) {
		if (meeting->rendezvous ? call(meeting, meeting->rendezvous, token, link)
					: call_from_notice(meeting, link)) {
			*address = local_address(link->socket, NULL);
			return true;
		}
		time_sleep(TICK_MS * MILLISECOND);
	}
	*error = phrase("task %u did not find task 0 %s %s within %s", meeting->task,
			meeting->rendezvous ? "at" : "through",
			meeting->rendezvous ? meeting->rendezvous : meeting->folder,
			phrase_duration(meeting->patience).text);
	return false;
}
