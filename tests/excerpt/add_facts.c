/* add_facts TAPE FACT...: adds each NAME=VALUE as a setting, whatever it holds, as version 0.1 of
 * the recorder did. Any other text becomes the tape's trouble. */
#include "../format/expect.h"
#include "format/calls.h"
#include "runtime/supervisor/salvage.h"

#include <string.h>

int main(int count, char **arguments)
{
	static union record_buffer room;

	for (int i = 2; i < count; i++) {
		const char *fact = arguments[i], *equals = strchr(fact, '=');

		if (equals) {
			struct setting_record *setting = record_start(&room, CALL_SETTING, 0);

			setting->name = record_attach(&room.head, fact, (size_t)(equals - fact));
			setting->value = record_attach_text(&room.head, equals + 1);
		} else {
			struct notice_record *notice = record_start(&room, CALL_TROUBLE, 0);

			notice->text = record_attach_text(&room.head, fact);
		}
		EXPECT(tape_append_facts(arguments[1],
					 (struct bytes){(unsigned char *)&room, room.head.size}));
	}
	return 0;
}
