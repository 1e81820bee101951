/* The changes of state that a QP can make, and the attributes that each must and may set. */
#include "check/verbs/diagnosis.h"
#include "format/names.h"

enum { FOR_RC, FOR_UC, FOR_UD, TYPES };

#define BIT(name) VERBS_QP_##name
#define PLACE (BIT(PKEY_INDEX) | BIT(PORT))
#define PEER (BIT(AV) | BIT(PATH_MTU) | BIT(DEST_QPN) | BIT(RQ_PSN))
#define RETRIES (BIT(TIMEOUT) | BIT(RETRY_CNT) | BIT(RNR_RETRY))
#define OPENING \
	{ \
		PLACE | BIT(ACCESS_FLAGS), PLACE | BIT(ACCESS_FLAGS), PLACE | BIT(QKEY) \
	}
#define RECEIVING (BIT(ALT_PATH) | BIT(ACCESS_FLAGS) | BIT(PKEY_INDEX))
#define SENDING (BIT(CUR_STATE) | BIT(ALT_PATH) | BIT(ACCESS_FLAGS) | BIT(PATH_MIG_STATE))
#define WORKING \
	{ \
		SENDING | BIT(MIN_RNR_TIMER) | BIT(RATE_LIMIT), SENDING, \
			BIT(CUR_STATE) | BIT(QKEY) \
	}

/* Those between RESET, INIT, RTR and RTS. Any state leads to RESET. */
static const struct transition {
	uint64_t from, to, required[TYPES], optional[TYPES];
} transitions[] = {
	{VERBS_QPS_RESET, VERBS_QPS_INIT, .required = OPENING},
	{VERBS_QPS_INIT, VERBS_QPS_INIT, .optional = OPENING},
	{VERBS_QPS_INIT,
	 VERBS_QPS_RTR,
	 {PEER | BIT(MAX_DEST_RD_ATOMIC) | BIT(MIN_RNR_TIMER), PEER, 0},
	 {RECEIVING, RECEIVING, BIT(PKEY_INDEX) | BIT(QKEY)}},
	{VERBS_QPS_RTR,
	 VERBS_QPS_RTS,
	 {BIT(SQ_PSN) | RETRIES | BIT(MAX_QP_RD_ATOMIC), BIT(SQ_PSN), BIT(SQ_PSN)},
	 WORKING},
	{VERBS_QPS_RTS, VERBS_QPS_RTS, .optional = WORKING},
};

static struct phrase say_state(uint64_t state)
{
	return name_value(ROLE_QP_STATE, state);
}

static struct phrase say_mask(uint64_t mask)
{
	return name_value(ROLE_QP_MASK, mask);
}

static const struct transition *find_transition(uint64_t from, uint64_t to)
{
	for (size_t i = 0; i < countof(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return &transitions[i];
	return NULL;
}

static struct diagnosis of_state(uint64_t from, uint64_t to)
{
	struct phrase way = phrase("Move it");

	for (uint64_t step = from < to ? from + 1 : VERBS_QPS_RESET; step < to; step++)
		phrase_add(&way, " to %s, then", say_state(step).text);
	return (struct diagnosis){
		CAUSE_WRONG_STATE, BLAME_APPLICATION,
		phrase("a QP cannot go from %s to %s", say_state(from).text, say_state(to).text),
		.advice = phrase("%s to %s, and check the result of each step.", way.text,
				 say_state(to).text)};
}

static struct diagnosis of_mask(uint64_t missing, uint64_t surplus)
{
	if (missing)
		return (struct diagnosis){
			CAUSE_WRONG_MASK, BLAME_APPLICATION,
			phrase("the mask lacks %s", say_mask(missing).text),
			.advice = phrase("Add %s to the mask, with a value for each%s%s.",
					 say_mask(missing).text, surplus ? ", and take out " : "",
					 surplus ? say_mask(surplus).text : "")};
	return (struct diagnosis){
		CAUSE_WRONG_MASK, BLAME_APPLICATION,
		phrase("this step does not take %s", say_mask(surplus).text),
		.advice = phrase("Take %s out of the mask.", say_mask(surplus).text)};
}

/* The step that a mask without IBV_QP_STATE was meant for, if it has all else that this needs. */
static bool forgets_state(uint64_t mask, uint64_t from, unsigned type)
{
	const struct transition *next = find_transition(from, from + 1);

	return !(mask & BIT(STATE)) && next && next->required[type] &&
	       !(next->required[type] & ~mask);
}

bool diagnose_transition(const struct path_record *path, const struct qp *qp,
			 struct diagnosis *diagnosis)
{
	uint64_t from = qp->failures.state_at_modify, mask = path->mask;
	uint64_t to = mask & BIT(STATE) ? path->state : from;

	if (path->head.result != -EINVAL || qp->made.type < VERBS_QPT_RC ||
	    qp->made.type > VERBS_QPT_UD || (from > VERBS_QPS_RTS && from != VERBS_QPS_ERR))
		return false;

	unsigned type = (unsigned)(qp->made.type - VERBS_QPT_RC);
	const struct transition *step = find_transition(from, to);
	uint64_t required = step ? step->required[type] : 0;
	uint64_t surplus = mask & ~(BIT(STATE) | required | (step ? step->optional[type] : 0));

	if (forgets_state(mask, from, type))
		*diagnosis = of_mask(BIT(STATE), 0);
	else if (!step && to > VERBS_QPS_RESET && to <= VERBS_QPS_RTS)
		*diagnosis = of_state(from, to);
	else if ((step || to == VERBS_QPS_RESET || to == VERBS_QPS_ERR) &&
		 (required & ~mask || surplus))
		*diagnosis = of_mask(required & ~mask, surplus);
	else
		return false;
	diagnosis->evidence[0] = phrase("the %s QP was in %s, and the mask is %s",
					name_value(ROLE_QP_TYPE, qp->made.type).text,
					say_state(from).text, say_mask(mask).text);
	return true;
}
