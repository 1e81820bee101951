/* What libfabric calls the parts of a connection, and what its errors say of one. */
#include "check/ofi/wording.h"
#include "check/rules/requests.h"
#include "format/names.h"

static struct phrase say_failure(const struct record *failure)
{
	if (!failure)
		return phrase("got an error that it did not read");
	if (failure->call == CALL_EQ_ERROR)
		return phrase("got %s", name_error(record_error(as_event(failure)->err)).text);
	return phrase("failed with %s", name_result(failure).text);
}

static void diagnose(const struct connection *connection, struct diagnosis *diagnosis)
{
	const struct record *failure = connection->failure;

	if (!failure || failure->call == CALL_EQ_ERROR || connection->trouble == TROUBLE_REFUSED) {
		diagnosis->cause = CAUSE_CONNECTION_FAILED;
		diagnosis->advice = phrase(
			"Run both sides with FI_LOG_LEVEL=warn for the provider's own account.");
	}
	if (!failure) {
		diagnosis->evidence[0] =
			phrase("the event queue gave FI_EAVAIL, and no fi_eq_readerr followed");
		diagnosis->advice =
			phrase("After FI_EAVAIL, call fi_eq_readerr to learn the error.");
	} else if (connection->trouble == TROUBLE_NO_ANSWER) {
		diagnosis->cause = CAUSE_UNREACHABLE;
		diagnosis->reason = phrase("%s did not answer", say_name(&connection->far));
		diagnosis->advice =
			phrase("Check the address, the route to it, and any firewall between.");
	}
}

const struct connection_wording ofi_connection_wording = {
	.listen = "fi_listen",
	.accept = "fi_accept",
	.reject = "fi_reject",
	.read = "fi_eq_read or fi_eq_sread",
	.disconnect = "fi_shutdown",
	.queue = "event queue",
	.request = "FI_CONNREQ",
	.established = "FI_CONNECTED",
	.shutdown = "FI_SHUTDOWN",
	.say_failure = say_failure,
	.diagnose = diagnose,
};
