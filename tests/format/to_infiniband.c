/* to_infiniband TAPE: rewrites a tape of RoCE as an InfiniBand adapter with larger limits would
 * have it. */
#include "expect.h"
#include "format/stream.h"
#include "format/verbs.h"

static uint64_t lid_of(struct bytes gids, size_t index)
{
	EXPECT(gids.size >= (index + 1) * GID_SIZE);
	return gids.data[(index + 1) * GID_SIZE - 1];
}

static void rewrite(struct record *record)
{
	struct port_record *port = (struct port_record *)record;
	struct path_record *path = (struct path_record *)record;

	if (record->call == CALL_IBV_OPEN_DEVICE) {
		struct device_record *device = (struct device_record *)record;

		memcpy(record_space(record, device->name), "ibp", strlen("ibp"));
		device->max_qp_rd_atom = device->max_qp_init_rd_atom = UINT8_MAX;
	}
	if (record->call == CALL_IBV_PORT) {
		port->lid = lid_of(record_bytes(port, port->gids), 1);
		port->link_layer = VERBS_LINK_LAYER_INFINIBAND;
		port->active_mtu = VERBS_MTU_4096;
		port->gids = 0;
	}
	if (record->call != CALL_IBV_MODIFY_QP)
		return;
	if (path->is_global) {
		path->dlid = lid_of(record_bytes(path, path->dgid), 0);
		path->is_global = path->dgid = path->sgid = path->sgid_index = 0;
		path->path_mtu += VERBS_MTU_4096 - VERBS_MTU_1024;
	}
	path->max_rd_atomic *= 50;
	path->max_dest_rd_atomic *= 50;
}

static void rewrite_chunk(const struct tape *tape, struct chunk_place *chunk,
			  struct encoder *encoder)
{
	static _Alignas(8) unsigned char records[CHUNK_INPUT_SIZE];
	static struct layout layout;
	struct decoder decoder = {0};
	struct chunk_header origin;
	size_t used = 0;

	memcpy(&origin, chunk->data, sizeof(origin));
	decoder_load(&decoder, tape->layout, chunk->data);
	for (struct record *record; (record = decoder_next(&decoder)); used += record->size) {
		rewrite(record);
		memcpy(records + used, record, record->size);
	}
	decoder_free(&decoder);
	layout_own(&layout);
	chunk->data = chunk_encode(encoder, &layout, &origin, (struct bytes){records, used}).data;
}

int main(int count, char **arguments)
{
	static struct encoder encoders[8];
	struct encoder *next = encoders;
	struct phrase error;
	struct tape *tape = count == 2 ? tape_open(arguments[1], &error) : NULL;

	EXPECT(tape);
	vector_each(thread, &tape->threads) {
		vector_each(chunk, &thread->chunks) {
			EXPECT(next < encoders + countof(encoders));
			rewrite_chunk(tape, chunk, next++);
		}
	}

	struct phrase rewritten = phrase("%s.new", arguments[1]);

	EXPECT(tape_save(tape, rewritten.text) && !rename(rewritten.text, arguments[1]));
	tape_close(tape);
	return 0;
}
