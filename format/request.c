#include "format/request.h"

#include "format/details.h"
#include "format/stream.h"

struct last_request last_request_of(struct tape *tape)
{
	struct tapeset alone = {.tapes = {&tape, 1, 1}};
	struct last_request request = {0};
	struct details details = {0};
	struct stream stream;

	stream_start(&stream, &alone);
	for (const struct cursor *cursor; (cursor = stream_next(&stream));) {
		const struct record *record = cursor->record;

		if (record->call == CALL_GETINFO || call_posts(record->call))
			last_request_free(&request);
		if (call_posts(record->call))
			break;
		if (record->call == CALL_GETINFO)
			request = (struct last_request){
				duplicate(record, record->size),
				details.info ? duplicate(details.info, details.info->head.size)
					     : NULL};
		details_follow(&details, record);
	}
	details_free(&details);
	stream_free(&stream);
	return request;
}

void last_request_free(struct last_request *request)
{
	free(request->call);
	free(request->hints);
	*request = (struct last_request){0};
}
