#include "check/apis.h"

#include "check/model/events.h"
#include "check/wording.h"
#include "format/api_list.h"

#define X(name) \
	extern const struct api name##_api; \
	extern const struct api_wording name##_wording;
API_LIST(X)
#undef X

static const struct row {
	const struct api *api;
	const struct api_wording *wording;
} rows[] = {
#define X(name) {&name##_api, &name##_wording},
	API_LIST(X)
#undef X
};

/* The first also stands for the records that belong to no API. */
static const struct row *row_of(enum call call)
{
	const struct row *row = rows + countof(rows) - 1;

	while (row > rows && !call_has(call, row->api->trait))
		row--;
	return row;
}

const struct api *api_of(enum call call)
{
	return row_of(call)->api;
}

const struct api_wording *wording_of(enum call call)
{
	return row_of(call)->wording;
}
