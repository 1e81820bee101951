#pragma once
/* Tables of bandwidth and latency, as text and as JSON. */

#include <jansson.h>

#include "check/report.h"

void print_sizes(FILE *out, const struct traffic *traffic);
void print_bandwidth(const struct traffic *traffic, const struct tapeset *set);
json_t *bandwidth_to_json(const struct traffic *traffic);

/* The sizes that both have, with each one's bandwidth under the given name. */
json_t *bandwidth_pairs_to_json(const struct traffic *first, const struct traffic *second,
				const char *first_name, const char *second_name);
/* The sizes around either report's first bandwidth anomaly. Returns the rows that it printed. */
int print_anomalies_side_by_side(const struct report *recorded, const struct report *replayed);
