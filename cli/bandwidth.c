#include "cli/bandwidth.h"

#include <inttypes.h>
#include <sys/param.h>

#include "cli/output.h"

enum { SHOWN_PATHS = 16, SHOWN_PERIODS = 16, BAR_WIDTH = 40, SIZES_AROUND = 2 };

static struct phrase say_sizes(const struct size_row *row)
{
	return row->least == row->most ? phrase_size(row->most)
				       : phrase("%s to %s", phrase_size(row->least).text,
						phrase_size(row->most).text);
}

static struct phrase say_rate(uint64_t bytes, int64_t duration)
{
	return duration > 0 ? phrase_rate(bytes_per_second(bytes, duration)) : phrase("-");
}

static struct phrase say_latency(int64_t latency)
{
	return latency ? phrase_duration(latency) : phrase("-");
}

static int64_t mean_latency(const struct path_row *row)
{
	return row->timed ? (int64_t)(row->latency / (double)row->timed) : 0;
}

void print_sizes(FILE *out, const struct traffic *traffic)
{
	fprintf(out, "\n%-6s %-22s %10s %14s %10s %10s\n", "", "size", "count", "bandwidth",
		"median", "99%");
	vector_each(row, &traffic->sizes)
		fprintf(out, "%-6s %-22s %10" PRIu64 " %14s %10s %10s\n",
			action_name((*row)->action), say_sizes(*row).text, (*row)->operations,
			say_rate((*row)->bytes, (*row)->busy).text,
			say_latency(latencies_at(&(*row)->latencies, 0.5)).text,
			say_latency(latencies_at(&(*row)->latencies, 0.99)).text);
}

static void print_paths(const char *title, struct path_row **rows, size_t count,
			const struct tapeset *set)
{
	paths_sort(rows, count);
	if (count)
		printf("\n%-6s %-22s %10s %14s %10s\n", "", title, "count", "bandwidth", "mean");
	for (size_t i = 0; i < MIN(count, SHOWN_PATHS); i++) {
		const struct path_row *row = rows[i];

		printf("%-6s %-22s %10" PRIu64 " %14s %10s\n", action_name(row->action),
		       row->device ? row->device
				   : phrase("%s to %s", tapeset_label(set, row->from).text,
					    tapeset_label(set, row->to).text)
					     .text,
		       row->operations,
		       say_rate(row->bytes, row->during.end - row->during.start).text,
		       say_latency(mean_latency(row)).text);
	}
	if (count > SHOWN_PATHS)
		printf("%zu more moved fewer bytes; --json has all.\n", count - SHOWN_PATHS);
}

static void print_timeline(const struct timeline *line)
{
	unsigned step = howmany(line->used, SHOWN_PERIODS);
	uint64_t periods[SHOWN_PERIODS] = {0}, most = 1;

	for (unsigned i = 0; i < line->used; i++) {
		periods[i / step] += line->bins[i];
		most = MAX(most, periods[i / step]);
	}
	printf("\n%12s %14s\n", "from", "bandwidth");
	for (unsigned i = 0; i * step < line->used; i++)
		printf("%10.6f s %14s %.*s\n", json_seconds(line->start + line->width * i * step),
		       say_rate(periods[i], line->width * step).text,
		       (int)(BAR_WIDTH * (double)periods[i] / (double)most),
		       "########################################");
}

void print_bandwidth(const struct traffic *traffic, const struct tapeset *set)
{
	if (traffic->sizes.count)
		print_sizes(stdout, traffic);
	print_paths("peers", traffic->peers.items, traffic->peers.count, set);
	print_paths("device", traffic->devices.items, traffic->devices.count, set);
	if (traffic->bytes.used > 1)
		print_timeline(&traffic->bytes);
}

static json_t *size_to_json(const struct size_row *row)
{
	return json_pack("{ss sI sI}", "operation", action_name(row->action), "least",
			 (json_int_t)row->least, "most", (json_int_t)row->most);
}

static json_t *paths_to_json(struct path_row **rows, size_t count)
{
	json_t *array = json_array();

	paths_sort(rows, count);
	for (size_t i = 0; i < count; i++) {
		const struct path_row *row = rows[i];
		json_t *object = row->device ? json_pack("{so}", "device", json_text(row->device))
					     : json_pack("{sI sI}", "from", (json_int_t)row->from,
							 "to", (json_int_t)row->to);

		json_object_update_new(
			object,
			json_pack("{ss sI sI sf sf}", "operation", action_name(row->action),
				  "count", (json_int_t)row->operations, "bytes",
				  (json_int_t)row->bytes, "bytes_per_second",
				  bytes_per_second(row->bytes, row->during.end - row->during.start),
				  "mean_latency", json_seconds(mean_latency(row))));
		json_array_append_new(array, object);
	}
	return array;
}

json_t *bandwidth_to_json(const struct traffic *traffic)
{
	const struct timeline *line = &traffic->bytes;
	json_t *sizes = json_array(), *times = json_array();

	vector_each(row, &traffic->sizes) {
		json_t *object = size_to_json(*row);

		json_object_update_new(
			object,
			json_pack("{sI sI sf sf sf}", "count", (json_int_t)(*row)->operations,
				  "bytes", (json_int_t)(*row)->bytes, "bytes_per_second",
				  bytes_per_second((*row)->bytes, (*row)->busy), "median_latency",
				  json_seconds(latencies_at(&(*row)->latencies, 0.5)),
				  "p99_latency",
				  json_seconds(latencies_at(&(*row)->latencies, 0.99))));
		json_array_append_new(sizes, object);
	}
	for (unsigned i = 0; i < line->used; i++)
		json_array_append_new(times,
				      json_pack("{sf sf sf}", "from",
						json_seconds(line->start + i * line->width), "to",
						json_seconds(line->start + (i + 1) * line->width),
						"bytes_per_second",
						bytes_per_second(line->bins[i], line->width)));
	return json_pack("{so so so so}", "by_size", sizes, "by_peer",
			 paths_to_json(traffic->peers.items, traffic->peers.count), "by_device",
			 paths_to_json(traffic->devices.items, traffic->devices.count), "over_time",
			 times);
}

json_t *bandwidth_pairs_to_json(const struct traffic *first, const struct traffic *second,
				const char *first_name, const char *second_name)
{
	json_t *array = json_array();

	vector_each(row, &first->sizes) {
		const struct size_row *other = traffic_find_size(second, *row);

		if (!other)
			continue;

		json_t *object = size_to_json(*row);

		json_object_update_new(object,
				       json_pack("{sf sf}", first_name,
						 bytes_per_second((*row)->bytes, (*row)->busy),
						 second_name,
						 bytes_per_second(other->bytes, other->busy)));
		json_array_append_new(array, object);
	}
	return array;
}

static const struct finding *first_anomaly(const struct report *report)
{
	vector_each(finding, &report->findings)
		if ((*finding)->size)
			return *finding;
	return NULL;
}

int print_anomalies_side_by_side(const struct report *recorded, const struct report *replayed)
{
	const struct finding *anomaly =
		first_anomaly(first_anomaly(recorded) ? recorded : replayed);
	struct size_row *const *rows = recorded->traffic.sizes.items;
	size_t count = recorded->traffic.sizes.count, at = 0;
	int printed = 1;

	while (anomaly && at < count &&
	       (rows[at]->action != anomaly->action || rows[at]->most < anomaly->size))
		at++;
	if (!anomaly || at == count)
		return 0;
	printf("%-6s %-22s %14s %14s\n", "", "size", "recorded", "replayed");
	for (size_t i = at - MIN(at, SIZES_AROUND); i < MIN(count, at + SIZES_AROUND + 1); i++) {
		const struct size_row *other = traffic_find_size(&replayed->traffic, rows[i]);

		if (rows[i]->action != anomaly->action)
			continue;
		printf("%-6s %-22s %14s %14s\n", action_name(rows[i]->action),
		       say_sizes(rows[i]).text, say_rate(rows[i]->bytes, rows[i]->busy).text,
		       other ? say_rate(other->bytes, other->busy).text : "-");
		printed++;
	}
	return printed;
}
