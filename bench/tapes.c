/*
 * tapes FOLDER PROCESSES ROUNDS [PER-HOST [PEERS]]: synthetic tapes, larger than this machine could
 * record in good time. In each round a process posts a receive, sends 64 B, polls in vain and reads
 * both completions: five records. It knows all others and sends to the next, or else it knows so
 * many peers and sends to each in turn. Each host has a clock of its own.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/text.h"
#include "base/time.h"
#include "format/chunk.h"
#include "format/ofi.h"
#include "format/sums.h"

enum { FABRIC = 1, DOMAIN, AV, CQ, ENDPOINT };

static uint64_t processes, per_host, peers;
static struct encoder encoder;
static struct layout layout;
static _Alignas(uint64_t) unsigned char records[CHUNK_INPUT_SIZE];
static struct chunk_header origin;
static struct record *last;
static size_t used;
static FILE *file;

static void flush(void)
{
	struct bytes chunk = chunk_encode(&encoder, &layout, &origin,
					  (struct bytes){records, used + last->size});

	fwrite(chunk.data, chunk.size, 1, file);
	origin.sequence++;
	used = 0;
	last = NULL;
}

static void *add(enum call call, int64_t time)
{
	if (last && used + (size_t)2 * TEXT_MAX > sizeof(records))
		flush();
	used += last ? last->size : 0;
	return last = record_start(records + used, call, time);
}

static void add_address(enum call call, int64_t time, uint64_t process)
{
	struct address_record *record = add(call, time);

	record->object = call == CALL_NAME ? ENDPOINT : AV;
	record->peer = process;
	record->name = record_attach(&record->head, &process, sizeof(process));
}

/* Half of the peers come before a process, and half after it. */
static uint64_t distance(uint64_t turn)
{
	uint64_t step = peers ? turn % peers / 2 + 1 : 1;

	return peers && turn % 2 ? processes - step : step;
}

static void add_setup(uint64_t process)
{
	static const enum call calls[] = {CALL_FABRIC, CALL_DOMAIN, CALL_AV_OPEN, CALL_CQ_OPEN,
					  CALL_ENDPOINT};

	for (uint64_t object = FABRIC; object <= ENDPOINT; object++) {
		if (object == DOMAIN)
			((struct info_record *)add(CALL_INFO, 1))->ep_type = OFI_EP_RDM;

		struct open_record *open = add(calls[object - 1], 1);

		open->object = object;
		open->parent = object <= DOMAIN ? object - 1 : DOMAIN;
		open->format = OFI_CQ_FORMAT_TAGGED;
	}
	for (uint64_t other = AV; other <= CQ; other++) {
		struct control_record *bind = add(CALL_EP_BIND, 1);

		bind->object = ENDPOINT;
		bind->other = other;
		bind->flags = OFI_SEND | OFI_RECV;
	}
	add_address(CALL_NAME, 1, process);
	for (uint64_t i = 0; i < (peers ? peers : processes); i++)
		add_address(CALL_AV_INSERT, 5 * MICROSECOND,
			    peers ? (process + distance(i)) % processes : i);
}

static void add_round(uint64_t process, uint64_t round)
{
	int64_t time = (int64_t)(round + 1) * 10 * MICROSECOND +
		       (int64_t)(hash_pair(process, round) % 1000);

	for (uint64_t sends = 0; sends <= 1; sends++) {
		struct post_record *post = add(sends ? CALL_SEND : CALL_RECV, time += 200);

		*post = (struct post_record){post->head,
					     ENDPOINT,
					     4096 * (sends + 1),
					     64,
					     64 * (sends + 1),
					     sends ? sum_from_hash(hash_pair(process, round)) : 0,
					     .peer = sends ? (process + distance(round)) % processes
							   : PEER_ANY};
	}

	struct poll_record *poll = add(CALL_CQ_READ, time += 200);

	poll->head.result = -EAGAIN;
	poll->object = CQ;
	time += 3 * MICROSECOND;
	for (uint64_t sends = 0; sends <= 1; sends++) {
		struct completion_record *entry = add(CALL_CQ_ENTRY, time += 200);

		*entry = (struct completion_record){
			entry->head,
			CQ,
			64 * (sends + 1),
			sends ? 0
			      : sum_from_hash(hash_pair((process + processes - distance(round)) %
								processes,
							round)),
			OFI_MSG | (sends ? OFI_SEND : OFI_RECV),
			64,
			.peer = PEER_ANY,
			.summed = sends ? 0 : 64};
	}
}

static void write_tape(const char *folder, uint64_t index, uint64_t rounds)
{
	struct tape_header header = {.version = TAPE_VERSION};
	struct bytes table = chunk_encode_table(&encoder);

	memcpy(header.magic, TAPE_MAGIC, sizeof(header.magic));
	file = fopen(phrase("%s/%lu.tape", folder, index).text, "w");
	if (!file || !fwrite(&header, sizeof(header), 1, file) ||
	    !fwrite(table.data, table.size, 1, file))
		die("cannot write in %s", folder);
	origin = (struct chunk_header){.thread = 1};

	struct process_record *process = add(CALL_PROCESS, 0);

	process->rank = process->identity = index;
	process->ticks_per_second = SECOND;

	struct phrase host = phrase("host%lu", index / per_host);

	process->host = record_attach(&process->head, host.text, strlen(host.text));
	process->wall_time = (uint64_t)SECOND + hash_mix(index / per_host) % MILLISECOND;
	add_setup(index);
	for (uint64_t round = 0; round < rounds; round++)
		add_round(index, round);
	((struct end_record *)add(CALL_END, (int64_t)(rounds + 2) * 10 * MICROSECOND))->how =
		ENDING_EXIT;
	flush();
	fclose(file);
}

int main(int count, char **arguments)
{
	if (count < 4 || !folder_make(arguments[1]))
		die("usage: tapes FOLDER PROCESSES ROUNDS [PER-HOST [PEERS]]");
	processes = strtoull(arguments[2], NULL, 10);
	per_host = count > 4 ? strtoull(arguments[4], NULL, 10) : processes;
	peers = count > 5 ? strtoull(arguments[5], NULL, 10) : 0;
	layout_own(&layout);
	for (uint64_t i = 0; i < processes; i++)
		write_tape(arguments[1], i, strtoull(arguments[3], NULL, 10));
	return 0;
}
