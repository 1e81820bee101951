/* The drivers' own calls that give a program a way to the hardware which we cannot see. */
#include "interpose/verbs/setup.h"

static void note(struct caller caller, const char *name)
{
	struct thread *thread = verbs_enter(caller, NULL);

	if (thread) {
		record_bypass(thread, name);
		thread_leave(thread);
	}
}

/* None takes more than five arguments, and all of those travel in registers. */
#define DIRECT(library, version, name, succeeded) \
	WRAP_FROM(library, version, void *, name, void *a, void *b, void *c, void *d, void *e) \
	{ \
		static _Atomic bool noted; \
		void *result = REAL(name)(a, b, c, d, e); \
		if ((succeeded) && !atomic_exchange(&noted, true)) \
			note(CALLER, #name); \
		return result; \
	}
#define RETURNED_ZERO (!(int)(intptr_t)result)

DIRECT("libmlx5.so.1", "MLX5_1.1", mlx5dv_create_cq, result)
DIRECT("libmlx5.so.1", "MLX5_1.2", mlx5dv_init_obj, RETURNED_ZERO)
DIRECT("libmlx5.so.1", "MLX5_1.3", mlx5dv_create_qp, result)
DIRECT("libmlx5.so.1", "MLX5_1.7", mlx5dv_devx_obj_create, result)
DIRECT("libmlx5.so.1", "MLX5_1.10", mlx5dv_qp_ex_from_ibv_qp_ex, result)
DIRECT("libmlx4.so.1", "MLX4_1.0", mlx4dv_init_obj, RETURNED_ZERO)
DIRECT("libefa.so.1", "EFA_1.0", efadv_create_driver_qp, result)
DIRECT("libefa.so.1", "EFA_1.1", efadv_create_qp_ex, result)
DIRECT("libefa.so.1", "EFA_1.2", efadv_create_cq, result)
