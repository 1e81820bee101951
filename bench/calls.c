/*
 * calls THREADS [hmem]: nanoseconds for a call and for an empty poll, as a JSON array. Each thread
 * sends 64 B of host memory to itself over shm, in a domain of its own.
 */
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/time.h"

enum { ROUNDS = 400000, CALLS_PER_ROUND = 3, POLLS = 4000000, MAX_THREADS = 256 };

struct loop {
	_Alignas(128) struct fid_ep *ep;
	struct fid_cq *cq;
	fi_addr_t self;
	pthread_t thread;
	int64_t calling, polling;
};

static void must(long result)
{
	if (result < 0) {
		fprintf(stderr, "calls: %s\n", fi_strerror((int)-result));
		exit(1);
	}
}

static void open_loop(struct loop *loop, bool hmem)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	char name[256];

	hints->caps = FI_MSG | (hmem ? FI_HMEM : 0);
	hints->domain_attr->mr_mode = hmem ? FI_MR_HMEM : 0;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->fabric_attr->prov_name = strdup("shm");
	must(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	must(fi_fabric(info->fabric_attr, &fabric, NULL));
	must(fi_domain(fabric, info, &domain, NULL));
	must(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
	must(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_MSG}, &loop->cq, NULL));
	must(fi_endpoint(domain, info, &loop->ep, NULL));
	must(fi_ep_bind(loop->ep, &av->fid, 0));
	must(fi_ep_bind(loop->ep, &loop->cq->fid, FI_TRANSMIT | FI_RECV));
	must(fi_enable(loop->ep));
	must(fi_getname(&loop->ep->fid, name, &(size_t){sizeof(name)}));
	must(fi_av_insert(av, name, 1, &loop->self, 0, NULL));
}

static void *run_loop(void *argument)
{
	struct loop *loop = argument;
	struct fi_cq_msg_entry entry;
	uint64_t out[8] = {0}, in[8];
	int64_t start = time_now();

	for (int round = 0; round < ROUNDS; round++) {
		out[round % 8] = (uint64_t)round;
		must(fi_recv(loop->ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC, in));
		for (int left = POLLS; left-- && fi_inject(loop->ep, out, sizeof(out), loop->self);)
			fi_cq_read(loop->cq, &entry, 0);
		for (int left = POLLS; fi_cq_read(loop->cq, &entry, 1) != 1;)
			must(--left);
	}
	loop->calling = time_now() - start;
	for (int i = 0; i < POLLS; i++)
		fi_cq_read(loop->cq, &entry, 1);
	loop->polling = time_now() - start - loop->calling;
	return NULL;
}

int main(int count, char **arguments)
{
	static struct loop loops[MAX_THREADS];
	long threads = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
	double calling = 0, polling = 0;

	threads = threads < 1 ? 1 : threads > MAX_THREADS ? MAX_THREADS : threads;
	for (long i = 0; i < threads; i++)
		open_loop(&loops[i], count > 2);
	for (long i = 1; i < threads; i++)
		pthread_create(&loops[i].thread, NULL, run_loop, &loops[i]);
	run_loop(loops);
	for (long i = 0; i < threads; i++) {
		if (i)
			pthread_join(loops[i].thread, NULL);
		calling += (double)loops[i].calling / ROUNDS / CALLS_PER_ROUND / (double)threads;
		polling += (double)loops[i].polling / POLLS / (double)threads;
		fi_close(&loops[i].ep->fid);
	}
	printf("[%.1f, %.1f]\n", calling, polling);
	return 0;
}
