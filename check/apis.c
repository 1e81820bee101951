#include "check/apis.h"

#include "check/ofi/ofi.h"
#include "check/verbs/verbs.h"
#include "check/wording.h"

const struct api *api_of(enum call call)
{
	return call_has(call, TRAIT_VERBS) ? &verbs_api : &ofi_api;
}

const struct api_wording *wording_of(enum call call)
{
	return call_has(call, TRAIT_VERBS) ? &verbs_wording : &ofi_wording;
}
