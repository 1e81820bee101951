/* In place of cm/, where librdmacm's headers are missing. */
#include "replay/verbs/backend.h"

static _Noreturn void refuse(void)
{
	worker_diverge("the failure lies in librdmacm, and fabtape was built without that");
}

void manager_call(struct worker_thread *thread)
{
	(void)thread;
	refuse();
}

struct ibv_context *manager_context(struct worker_thread *thread, const char *name)
{
	(void)thread;
	(void)name;
	refuse();
}

struct ibv_qp *manager_create_qp(struct ibv_qp_init_attr_ex *attr, void **id)
{
	(void)attr;
	(void)id;
	refuse();
}

void manager_destroy_qp(void *id)
{
	(void)id;
}

void manager_poll(struct object *queue)
{
	(void)queue;
}

bool manager_prepare_block(struct object *queue)
{
	(void)queue;
	return false;
}

bool manager_block(struct object *queue)
{
	(void)queue;
	return false;
}

bool manager_has_unawaited(void)
{
	return false;
}
