/*
 * cm_connections WAY [synchronous]: a server and a client that meet through librdmacm, on the
 * guest's own address. Exit status: 0 behaved, 1 saw a failure, 2 could not set up.
 */
#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))

enum { IN_VAIN_SECONDS = 2, PATIENCE_SECONDS = 60, RESOLVE_MILLISECONDS = 10000 };

static const char secret[] = "not for any tape";
static struct rdma_conn_param parameters = {
	secret,		  sizeof(secret),      .responder_resources = 1, .initiator_depth = 1,
	.retry_count = 7, .rnr_retry_count = 7};
static struct sockaddr_in address = {.sin_family = AF_INET};
static struct rdma_event_channel *channel; /* NULL if the ids are synchronous */
static struct rdma_cm_id *id, *listener;
static struct ibv_cq *completions;
static struct ibv_mr *region;
static char buffer[64];
static int partner;

static _Noreturn void give_up(const char *what)
{
	perror(what);
	_exit(2);
}

/* It also ends when the other side has left. */
static void meet(void)
{
	char byte = 0;

	if (send(partner, &byte, 1, MSG_NOSIGNAL) == 1)
		recv(partner, &byte, 1, 0);
}

static bool gets(enum rdma_cm_event_type wanted)
{
	struct rdma_cm_event *event;

	if (!channel)
		return true;
	MUST(!rdma_get_cm_event(channel, &event));

	bool fits = event->event == wanted;

	id = event->id;
	MUST(!rdma_ack_cm_event(event));
	return fits;
}

static void prepare(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(id->verbs);

	MUST(pd && (completions = ibv_create_cq(id->verbs, 8, NULL, NULL, 0)));
	MUST(region = ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE));
	MUST(!rdma_create_qp(id, pd,
			     &(struct ibv_qp_init_attr){.send_cq = completions,
							.recv_cq = completions,
							.cap = {4, 4, 1, 1, 0},
							.qp_type = IBV_QPT_RC}));
}

static void listens(void)
{
	listener = id;
	MUST(!rdma_bind_addr(listener, (struct sockaddr *)&address) && !rdma_listen(listener, 1));
	address.sin_port = rdma_get_src_port(listener);
	MUST(write(partner, &address, sizeof(address)) == sizeof(address));
}

static bool resolves(void)
{
	return !rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, RESOLVE_MILLISECONDS) &&
	       gets(RDMA_CM_EVENT_ADDR_RESOLVED) && !rdma_resolve_route(id, RESOLVE_MILLISECONDS) &&
	       gets(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static bool connects(void)
{
	if (!resolves())
		return false;
	prepare();
	MUST(!ibv_post_recv(
		id->qp,
		&(struct ibv_recv_wr){.sg_list = &(struct ibv_sge){(uintptr_t)buffer,
								   sizeof(buffer), region->lkey},
				      .num_sge = 1},
		&(struct ibv_recv_wr *){NULL}));
	return !rdma_connect(id, &parameters) && gets(RDMA_CM_EVENT_ESTABLISHED);
}

static bool completes_within(int seconds)
{
	struct ibv_wc entry;

	for (time_t until = time(NULL) + seconds; time(NULL) <= until; usleep(200))
		if (ibv_poll_cq(completions, 1, &entry))
			return !entry.status;
	return false;
}

static bool receives(void)
{
	MUST(connects() && completes_within(PATIENCE_SECONDS));
	meet();
	MUST(!rdma_disconnect(id) && gets(RDMA_CM_EVENT_DISCONNECTED));
	rdma_destroy_qp(id);
	return !rdma_destroy_id(id);
}

static bool receives_in_vain(void)
{
	MUST(connects());
	meet();
	return completes_within(IN_VAIN_SECONDS);
}

static bool dials(void)
{
	MUST(resolves());
	prepare();
	return !rdma_connect(id, &parameters);
}

static bool connects_until_ended(void)
{
	MUST(dials());
	meet();
	alarm(IN_VAIN_SECONDS);
	return gets(RDMA_CM_EVENT_ESTABLISHED);
}

static bool watches_descriptor(void)
{
	MUST(dials());
	return poll(&(struct pollfd){channel->fd, .events = POLLIN}, 1, IN_VAIN_SECONDS * 1000) > 0;
}

static bool dials_wrong_port(void)
{
	address.sin_port ^= htons(1);
	return connects();
}

/* The guest has no route beyond its own network. */
static bool dials_unrouted(void)
{
	address.sin_addr.s_addr = inet_addr("198.51.100.1");
	return connects();
}

static bool asks_too_much(void)
{
	parameters.initiator_depth = 200;
	return connects();
}

static bool takes_same_port(void)
{
	return !rdma_bind_addr(id, (struct sockaddr *)&address);
}

static bool keeps_event(void)
{
	struct rdma_cm_event *event;

	MUST(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, RESOLVE_MILLISECONDS));
	MUST(!rdma_get_cm_event(channel, &event));
	alarm(IN_VAIN_SECONDS);
	return !rdma_destroy_id(id);
}

static bool rests(void)
{
	return true;
}

static bool reads_request(void)
{
	return channel ? gets(RDMA_CM_EVENT_CONNECT_REQUEST) : !rdma_get_request(listener, &id);
}

static bool ignores_request(void)
{
	MUST(reads_request());
	meet();
	return true;
}

static bool rejects(void)
{
	return reads_request() && !rdma_reject(id, secret, sizeof(secret));
}

static bool accepts(void)
{
	MUST(reads_request());
	prepare();
	return !rdma_accept(id, &parameters) && gets(RDMA_CM_EVENT_ESTABLISHED);
}

static bool sends(void)
{
	MUST(accepts());
	MUST(!ibv_post_send(
		id->qp,
		&(struct ibv_send_wr){.sg_list = &(struct ibv_sge){(uintptr_t)buffer,
								   sizeof(buffer), region->lkey},
				      .num_sge = 1,
				      .opcode = IBV_WR_SEND,
				      .send_flags = IBV_SEND_SIGNALED},
		&(struct ibv_send_wr *){NULL}));
	MUST(completes_within(PATIENCE_SECONDS));
	meet();
	return gets(RDMA_CM_EVENT_DISCONNECTED) && !rdma_disconnect(id);
}

static bool disconnects(void)
{
	MUST(accepts());
	meet();
	return !rdma_disconnect(id);
}

static bool is_told_to_stop(void)
{
	alarm(IN_VAIN_SECONDS);
	return reads_request();
}

static const struct way {
	const char *name;
	bool (*server)(void), (*client)(void);
} ways[] = {
	{"healthy", sends, receives},
	{"rejected", rejects, connects},
	{"wrong-port", rests, dials_wrong_port},
	{"unrouted", rests, dials_unrouted},
	{"too-deep", rests, asks_too_much},
	{"port-in-use", rests, takes_same_port},
	{"unanswered", ignores_request, connects_until_ended},
	{"unread", rests, watches_descriptor},
	{"unacknowledged", rests, keeps_event},
	{"unnoticed", disconnects, receives_in_vain},
	{"idle", is_told_to_stop, rests},
};

static pid_t start(const struct way *way, bool synchronous, const int sockets[2], bool serves)
{
	pid_t child = fork();

	if (child)
		return child;
	alarm(PATIENCE_SECONDS);
	partner = sockets[serves];
	close(sockets[!serves]);
	MUST(synchronous || (channel = rdma_create_event_channel()));
	MUST(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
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

	for (size_t i = 0; count > 1 && i < sizeof(ways) / sizeof(*ways); i++)
		way = strcmp(ways[i].name, arguments[1]) ? way : &ways[i];
	address.sin_addr.s_addr = inet_addr("192.0.2.1");
	MUST(way && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	MUST(start(way, count > 2, sockets, true) > 0 && start(way, count > 2, sockets, false) > 0);
	close(sockets[0]);
	close(sockets[1]);
	while (wait(&status) > 0)
		if (WIFEXITED(status) && WEXITSTATUS(status) > worst)
			worst = WEXITSTATUS(status);
	return worst;
}
