#include "format/settings.h"

#include "base/memory.h"
#include "format/runtimes.h"
#include "format/tape.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LIST_MARKS ",;+^|()"

enum { LONGEST_NAME = 127, LONGEST_VALUE = 255, LONGEST_WORD = 40, SHORTEST_KEY = 12 };

/* What a name says about its value. */
enum sense { SENSE_SECRET, SENSE_PLACE, SENSE_UNKNOWN, SENSE_SIZE, SENSE_WORDS, SENSE_PAIRS };

/* Patterns have spaces between them, * for any text and ? for any character. Only these variables
 * are looked at. */
static const char fabrics_and_launchers[] =
	"FI_* GASNET_* MPIR_CVAR_* MPICH_OFI_* I_MPI_FABRICS I_MPI_OFI_* SHMEM_* PSM2_* PSM3_* "
	"OMPI_MCA_btl* OMPI_MCA_mtl* OMPI_MCA_osc* OMPI_MCA_pml* OMPI_COMM_WORLD_* PMI_SIZE "
	"OMPI_MCA_opal_common_ofi_* NCCL_P2P_DISABLE NCCL_SHM_DISABLE "
	"RDMAV_* IBV_* UCX_TLS UCX_NET_DEVICES SLURM_CPUS_* SLURM_JOB_CPUS_PER_NODE SLURM_JOB_ID "
	"SLURM_STEP_ID SLURM_NTASKS* SLURM_NNODES SLURM_NETWORK "
	"FABTAPE_PAYLOAD FABTAPE_STACKS FABTAPE_RECHECK FABTAPE_LAST FABTAPE_REPLAYS "
	"FABTAPE_ALL_TRAFFIC FABTAPE_READBACK";

/* The first row that fits holds, in any case of letters. */
static const struct {
	enum sense sense;
	const char *patterns;
} senses[] = {
	{SENSE_SECRET, "*TOKEN* *SECRET* *PASSW* *PASSPHRASE* *PASSCODE* *CRED *CREDS* *CRED_* "
		       "*CREDENTIAL* *AUTH* *_KEY* *UUID* *COOKIE* *JWT* *LICENSE* *NONCE*"},
	/* These two only sound like the secrets below them. */
	{SENSE_UNKNOWN, "*_PKEY* *_QKEY* *_RKEY* *_SPIN *_UNPIN *_BYPASS"},
	{SENSE_SIZE, "*_PIN_MAX*"},
	{SENSE_SECRET, "*KEY *KEYS *PIN *_PIN_* *PINCODE* *PASS *_PASS_* *PWD* *_PW "
		       "*_PSK* *_OTP* *_SALT* *_CERT*"},
	{SENSE_PAIRS, "I_MPI_FABRICS FI_LNX_PROV_LINKS"},
	/* Providers and transports. */
	{SENSE_WORDS, "*_PROVIDER *_PROVIDER_??CLUDE *_PROV_NAME FI_HOOK FI_HMEM *_TLS *_BTLS "
		      "*_MTLS OMPI_MCA_??? OMPI_MCA_*_base_??clude OMPI_MCA_*_cpc_??clude *_NETMOD "
		      "*_CH4_SHM PSM3_HAL PSM3_RDMA SLURM_NETWORK"},
	/* Devices. */
	{SENSE_WORDS, "*_IFACE *_DEVICE *_DEVICES *_DEVICE_NAME GASNET_OFI_DEVICE_* "
		      "GASNET_IBV_PORTS* OMPI_MCA_*_if_??clude SHMEM_OFI_DOMAIN PSM3_NIC "
		      "*_MULTIRAIL_MAP *_HFI_SELECT"},
	/* Modes. */
	{SENSE_WORDS,
	 "*_MODE *_MODEL *_POLICY *_PROTO *_PROTOCOL *_ALGORITHM *_SELECTION *_LAYOUT "
	 "*_MONITOR *_WAIT_OBJ *_MECHANISM *_TCLASS *_LOG_LEVEL FI_LOG_PROV "
	 "FI_LOG_SUBSYS FI_PERF_CNTR GASNET_BARRIER GASNET_*SPAWNER GASNET_SPAWNFN "
	 "GASNET_HOST_DETECT I_MPI_OFI_LIBRARY_INTERNAL FABTAPE_PAYLOAD FABTAPE_STACKS"},
	/* Lists of numbers. */
	{SENSE_WORDS, "*_AFFINITY *_PORT_RANGE *_receive_queues FI_OFI_MRAIL_CONFIG "
		      "SLURM_JOB_CPUS_PER_NODE"},
	{SENSE_SIZE, "*SIZE* *_SZ* *_MAX* *LIMIT* *THRESH* *_COUNT* *TIMEOUT* *MASK FABTAPE_LAST"},
	/* An address can be written as one number, and a person as an ID. */
	{SENSE_PLACE, "*ADDR* *IP *_IP_* *IPV* *HOST* *SERVER* *MASTER* *NODELIST* *NODES *SUBNET* "
		      "*GUID* *USER* *_UID *_URL* *_URI *_URI_*"},
};

/* A number with more digits may be a key or an address. */
static const struct {
	size_t decimal, hexadecimal;
} most_digits[] = {
	[SENSE_PLACE] = {5, 0},	 [SENSE_UNKNOWN] = {10, 4}, [SENSE_SIZE] = {20, 16},
	[SENSE_WORDS] = {10, 4}, [SENSE_PAIRS] = {10, 4},
};

static const char switches[] = "y n yes no on off true false enable disable enabled disabled "
			       "auto none all default unlimited inf";
static const char units[] = "b ?b ?ib k m g t ki mi gi ti s ms us ns %";

/* The program's locale must have no say. */
static int upper(char letter)
{
	return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

static bool fits(const char *pattern, const char *text, size_t length)
{
	const char *star = NULL;
	size_t at = 0, after_star = 0;

	while (at < length) {
		if (*pattern == '*') {
			star = ++pattern;
			after_star = at;
		} else if (*pattern && *pattern != ' ' &&
			   (*pattern == '?' || upper(*pattern) == upper(text[at]))) {
			pattern++;
			at++;
		} else if (star) {
			pattern = star;
			at = ++after_star;
		} else {
			return false;
		}
	}
	return strspn(pattern, "*") == strcspn(pattern, " ");
}

static bool fits_any(const char *patterns, const char *text, size_t length)
{
	for (const char *at = patterns; *at; at += strcspn(at, " "), at += *at == ' ')
		if (fits(at, text, length))
			return true;
	return false;
}

static enum sense sense_of(const char *name, size_t length)
{
	for (size_t i = 0; i < countof(senses); i++)
		if (fits_any(senses[i].patterns, name, length))
			return senses[i].sense;
	return SENSE_UNKNOWN;
}

/* Such as -1, 0x7fff, 1.5 GB, and GASNet's 5/8 and 512M/P. */
static bool is_amount(const char *text, enum sense sense)
{
	if (*text == '0' && upper(text[1]) == 'X') {
		size_t digits = strspn(text + 2, HEX_DIGITS);

		return digits && digits <= most_digits[sense].hexadecimal && !text[2 + digits];
	}
	text += *text == '-' || *text == '+';

	size_t length = strspn(text, DIGITS);
	bool has_point = text[length] == '.' && sense != SENSE_PLACE;

	if (has_point)
		length += 1 + strspn(text + length + 1, DIGITS);
	if (length == has_point || length - has_point > most_digits[sense].decimal)
		return false;
	text += length + (text[length] == ' ');
	length = strcspn(text, "/");
	if (length && !fits_any(units, text, length))
		return false;
	text += length;
	return !*text ||
	       (sense == SENSE_SIZE &&
		(fits_any("/H /P", text, strlen(text)) ||
		 (strlen(text) <= strlen("/100") && !text[1 + strspn(text + 1, DIGITS)])));
}

static bool is_port(const char *text, size_t length)
{
	return length && length <= most_digits[SENSE_PLACE].decimal &&
	       strspn(text, DIGITS) == length;
}

static bool is_word(const char *text, size_t length)
{
	for (size_t at = 0; at < length; at++)
		if (strspn(text + at, HEX_DIGITS) >= SHORTEST_KEY)
			return false;
	return length <= LONGEST_WORD && strspn(text, LETTERS DIGITS "_-") == length &&
	       sense_of(text, length) != SENSE_SECRET;
}

/* A word, or two as in mlx5_0:1, eth0.100 and 16384:fixed. No address, URL or login is like that.
 */
static bool is_item(const char *text, size_t length, enum sense sense)
{
	size_t first = strcspn(text, ":.=" LIST_MARKS);

	if (first == length || !is_word(text, first))
		return is_word(text, length);

	const char *second = text + first + 1;
	size_t rest = length - first - 1;
	bool numbered = is_port(second, rest);

	if (text[first] == ':')
		return numbered || ((sense == SENSE_PAIRS || strspn(text, DIGITS "-") == first) &&
				    first && is_word(second, rest));
	return numbered && strspn(text, LETTERS);
}

static bool is_list_of_words(const char *text, enum sense sense)
{
	for (size_t length; *text; text += length + (text[length] != 0)) {
		length = strcspn(text, LIST_MARKS);
		if (!is_item(text, length, sense))
			return false;
	}
	return true;
}

static bool is_harmless(const char *value, enum sense sense)
{
	if (!*value || fits_any(switches, value, strlen(value)) || is_amount(value, sense))
		return true;
	return sense >= SENSE_WORDS && !setting_is_withheld(value) &&
	       is_list_of_words(value, sense);
}

static bool is_identifier(const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!name[i] || !strchr(LETTERS DIGITS "_", name[i]))
			return false;
	return length <= LONGEST_NAME;
}

enum keeping setting_keeping(const char *name, size_t name_length, const char *value,
			     size_t value_length)
{
	char copy[LONGEST_VALUE + 1];

	if (!is_identifier(name, name_length) ||
	    !fits_any(fabrics_and_launchers, name, name_length))
		return KEEP_NOTHING;

	enum sense sense = sense_of(name, name_length);

	if (sense == SENSE_SECRET)
		return KEEP_NOTHING;
	if (value_length > LONGEST_VALUE)
		return KEEP_NAME;
	*(char *)mempcpy(copy, value, value_length) = 0;
	return is_harmless(copy, sense) ? KEEP_VALUE : KEEP_NAME;
}

const char *setting_shown(const char *name, const char *value)
{
	if (fits_any(SETTING_EXCERPT " " SETTING_KINDS " " SETTING_ANONYMOUS " " SETTING_RUNTIME,
		     name, strlen(name)))
		return value;

	enum keeping keeping = setting_keeping(name, strlen(name), value, strlen(value));

	return keeping == KEEP_VALUE ? value : keeping == KEEP_NAME ? SETTING_WITHHELD : NULL;
}

bool setting_is_withheld(const char *value)
{
	return !strcmp(value, SETTING_WITHHELD);
}
