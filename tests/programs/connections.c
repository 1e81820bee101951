/*
 * connections PROVIDER WAY [poll]: a server and a client with FI_EP_MSG on loopback, which block on
 * their event queues or poll them. Exit status: 0 behaved, 1 saw a failure, 2 could not set up.
 */
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))

/* In milliseconds: for what will not come, and for what will. */
enum { IN_VAIN = 1500, PATIENCE = 30000 };

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_eq *events;
static struct fid_pep *listener;
static struct fid_cq *completions;
static struct fid_ep *endpoint;
static struct fi_eq_cm_entry entry;
static struct sockaddr_in address;
static bool polls;
static int partner;

static _Noreturn void give_up(const char *what)
{
	fprintf(stderr, "failed: %s\n", what);
	_exit(2);
}

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* It also ends when the other side has left. */
static void meet(void)
{
	char byte = 0;

	if (send(partner, &byte, 1, MSG_NOSIGNAL) == 1)
		recv(partner, &byte, 1, 0);
}

static bool gets(uint32_t wanted, int limit)
{
	long until = milliseconds() + limit;
	uint32_t event;
	ssize_t result;

	do {
		result = polls ? fi_eq_read(events, &event, &entry, sizeof(entry), 0)
			       : fi_eq_sread(events, &event, &entry, sizeof(entry), limit, 0);
	} while ((result == -FI_EAGAIN || result == -FI_EINTR) && milliseconds() < until &&
		 !usleep(200));
	if (result == -FI_EAVAIL)
		fi_eq_readerr(events, &(struct fi_eq_err_entry){0}, 0);
	return result >= 0 && event == wanted;
}

static void open_fabric(const char *provider)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_MSG;
	hints->fabric_attr->prov_name = strdup(provider);
	MUST(!fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	MUST(!fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(!fi_eq_open(fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_UNSPEC}, &events, NULL));
}

static void open_endpoint(struct fi_info *from)
{
	struct fid_domain *domain;

	MUST(!fi_domain(fabric, from, &domain, NULL));
	MUST(!fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &completions,
			 NULL));
	MUST(!fi_endpoint(domain, from, &endpoint, NULL));
	MUST(!fi_ep_bind(endpoint, &events->fid, 0));
	MUST(!fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV));
	MUST(!fi_enable(endpoint));
}

static void listens(void)
{
	size_t size = sizeof(address);

	MUST(!fi_passive_ep(fabric, info, &listener, NULL));
	MUST(!fi_pep_bind(listener, &events->fid, 0));
	MUST(!fi_listen(listener));
	MUST(!fi_getname(&listener->fid, &address, &size));
	MUST(write(partner, &address, sizeof(address)) == sizeof(address));
}

static bool dials(void)
{
	open_endpoint(info);
	return !fi_connect(endpoint, &address, NULL, 0);
}

static bool connects(void)
{
	return dials() && gets(FI_CONNECTED, PATIENCE);
}

static bool connects_in_vain(void)
{
	return dials() && gets(FI_CONNECTED, IN_VAIN);
}

static bool connects_late(void)
{
	meet();
	return connects();
}

static bool awaits_shutdown(void)
{
	MUST(connects());
	meet();
	return gets(FI_SHUTDOWN, IN_VAIN);
}

static bool awaits_message(void)
{
	static char buffer[64];

	MUST(connects());
	MUST(!fi_recv(endpoint, buffer, sizeof(buffer), NULL, 0, buffer));
	meet();
	for (long until = milliseconds() + IN_VAIN; milliseconds() < until; usleep(200))
		if (fi_cq_read(completions, &(struct fi_cq_msg_entry){0}, 1) == 1)
			return true;
	return false;
}

static bool rests(void)
{
	return true;
}

static bool reads_request(void)
{
	return gets(FI_CONNREQ, PATIENCE);
}

static bool rejects(void)
{
	return reads_request() && !fi_reject(listener, entry.info->handle, NULL, 0);
}

static bool accepts(void)
{
	MUST(reads_request());
	open_endpoint(entry.info);
	return !fi_accept(endpoint, NULL, 0) && gets(FI_CONNECTED, PATIENCE);
}

static bool stops_listening(void)
{
	MUST(!fi_close(&listener->fid));
	meet();
	return true;
}

static bool shuts_down(void)
{
	MUST(accepts());
	meet();
	return !fi_shutdown(endpoint, 0);
}

static bool closes(void)
{
	MUST(accepts());
	meet();
	return !fi_close(&endpoint->fid);
}

static bool stays_connected(void)
{
	MUST(accepts());
	meet();
	return true;
}

static bool is_told_to_stop(void)
{
	alarm(2);
	return reads_request();
}

static const struct way {
	const char *name;
	bool (*server)(void), (*client)(void);
} ways[] = {
	{"healthy", accepts, connects},
	{"unanswered", reads_request, connects_in_vain},
	{"unread", rests, connects_in_vain},
	{"rejected", rejects, connects},
	{"refused", stops_listening, connects_late},
	{"shutdown", shuts_down, awaits_shutdown},
	{"close", closes, awaits_shutdown},
	{"no-shutdown", stays_connected, awaits_shutdown},
	{"unnoticed", shuts_down, awaits_message},
	{"idle", is_told_to_stop, rests},
};

static pid_t start(const char *provider, const struct way *way, const int sockets[2], bool serves)
{
	pid_t child = fork();

	if (child)
		return child;
	alarm(2 * PATIENCE / 1000);
	partner = sockets[serves];
	close(sockets[!serves]);
	open_fabric(provider);
	if (serves)
		listens();
	else
		MUST(read(partner, &address, sizeof(address)) == sizeof(address));

	bool behaved = serves ? way->server() : way->client();

	if (behaved)
		meet();
	_exit(!behaved);
}

int main(int count, char **arguments)
{
	const struct way *way = NULL;
	int sockets[2], status, worst = 0;

	for (size_t i = 0; count > 2 && i < sizeof(ways) / sizeof(*ways); i++)
		way = strcmp(ways[i].name, arguments[2]) ? way : &ways[i];
	MUST(way && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	polls = count > 3;
	MUST(start(arguments[1], way, sockets, true) > 0 &&
	     start(arguments[1], way, sockets, false) > 0);
	close(sockets[0]);
	close(sockets[1]);
	while (wait(&status) > 0)
		if (WIFEXITED(status) && WEXITSTATUS(status) > worst)
			worst = WEXITSTATUS(status);
	return worst;
}
