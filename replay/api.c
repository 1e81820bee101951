#include "replay/api.h"

const struct replay_api *const replay_apis[API_COUNT] = {
#define X(name) &name##_replay_api,
	API_LIST(X)
#undef X
};

/* The first also has the records that belong to none. */
unsigned api_index_of(enum call call)
{
	unsigned index = API_COUNT - 1;

	while (index && !replay_apis[index]->has_call(call))
		index--;
	return index;
}
