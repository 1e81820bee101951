/* The drivers' own calls that give a program a way to the hardware which we cannot see. */
#include "interpose/verbs/setup.h"

static void note(struct caller caller, const char *name, uint32_t object)
{
	struct thread *thread = verbs_enter(caller, NULL);

	if (thread) {
		record_bypass(thread, name, object);
		thread_leave(thread);
	}
}

/* None takes more than five arguments, and all of those travel in registers. */
#define MAKES(library, version, name) \
	WRAP_FROM(library, version, void *, name, void *a, void *b, void *c, void *d, void *e) \
	{ \
		static _Atomic bool noted; \
		void *made = REAL(name)(a, b, c, d, e); \
		if (made && !atomic_exchange(&noted, true)) \
			note(CALLER, #name, 0); \
		return made; \
	}

MAKES("libmlx5.so.1", "MLX5_1.1", mlx5dv_create_cq)
MAKES("libmlx5.so.1", "MLX5_1.3", mlx5dv_create_qp)
MAKES("libmlx5.so.1", "MLX5_1.7", mlx5dv_devx_obj_create)
MAKES("libefa.so.1", "EFA_1.0", efadv_create_driver_qp)
MAKES("libefa.so.1", "EFA_1.1", efadv_create_qp_ex)
MAKES("libefa.so.1", "EFA_1.2", efadv_create_cq)

/* The argument starts with a QP, a CQ and an SRQ, each with its bit. What follows carries nothing.
 */
struct opened {
	const void *object;
	void *insides;
};

static int note_opened(struct caller caller, const char *name, const struct opened *objects,
		       uint64_t kinds, int result)
{
	enum { CARRYING_KINDS = 3 };

	for (unsigned kind = 0; !result && kind < CARRYING_KINDS; kind++)
		if (kinds >> kind & 1 && verbs_shadow_of(objects[kind].object))
			note(caller, name, verbs_shadow_id(objects[kind].object));
	return result;
}

#define OPENS_UP(library, version, name) \
	WRAP_FROM(library, version, int, name, struct opened *objects, uint64_t kinds) \
	{ \
		return note_opened(CALLER, #name, objects, kinds, REAL(name)(objects, kinds)); \
	}

OPENS_UP("libmlx5.so.1", "MLX5_1.2", mlx5dv_init_obj)
OPENS_UP("libmlx4.so.1", "MLX4_1.0", mlx4dv_init_obj)

/* A program may call it before each post. */
WRAP_FROM("libmlx5.so.1", "MLX5_1.10", void *, mlx5dv_qp_ex_from_ibv_qp_ex, struct ibv_qp_ex *qp)
{
	struct verbs_shadow *shadow = verbs_shadow_of(qp);

	if (shadow && !shadow->qp.has_own_builders) {
		shadow->qp.has_own_builders = true;
		note(CALLER, "mlx5dv_qp_ex_from_ibv_qp_ex", shadow->id);
	}
	return REAL(mlx5dv_qp_ex_from_ibv_qp_ex)(qp);
}
