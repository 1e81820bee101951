#pragma once

#include "interpose/ofi/shadow.h"

/* Takes what the recorder needs to know from the attributes that an object was opened with. */
void inherit_from_info(struct inherited *inherited, const struct fi_info *info);
void domain_adopt(struct shadow *domain, const struct fi_info *info);

/* For the attributes of a transmit or a receive context. */
#define DESCRIBE_CONTEXT(record, attr) \
	((record)->caps = (attr)->caps, (record)->op_flags = (attr)->op_flags, \
	 (record)->order = (attr)->msg_order, (record)->size = (attr)->size)
