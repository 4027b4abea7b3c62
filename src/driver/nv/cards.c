/* Finds the cards of a machine, numbers them, and opens the one that was asked for. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "driver/nv/device.h"

typedef struct card {
    nv_card_info raw;
    bool allowed; /* Its file can be opened. */
    char uuid[sizeof((keel_device_info){0}).uuid];
} card;

typedef struct card_list {
    card items[NV_MAX_CARDS];
    unsigned count;
} card_list;

static uint64_t card_pci_key(const card *item) {
    return driver_pci_key(item->raw.domain, item->raw.bus, item->raw.slot, item->raw.function);
}

static bool parse_index(const char *id, unsigned *index) {
    int length = 0;
    return sscanf(id, "nv:%9u%n", index, &length) == 1 && !id[length];
}

static bool is_uuid(const char *id) {
    return !strncasecmp(id, "GPU-", strlen("GPU-"));
}

bool nv_takes_id(const char *id) {
    unsigned index;
    uint64_t key;
    return parse_index(id, &index) || driver_parse_pci(id, &key) || is_uuid(id);
}

/* ---- Numbering ---- */

/* The module lists every card of the host, even in a container that was given one. Those that we
 * may open come first, so that they have the numbers that nvidia-smi gives them. */
static int compare_cards(const void *a, const void *b) {
    const card *x = a, *y = b;
    if (x->allowed != y->allowed)
        return y->allowed - x->allowed;
    return (card_pci_key(x) > card_pci_key(y)) - (card_pci_key(x) < card_pci_key(y));
}

/* It needs no open card. The module may not know the UUID of one that was never opened. */
static keel_status read_uuid(const rm_client *client, card *item, keel_error *err) {
    if (*item->uuid || !client->branch)
        return KEEL_OK;
    nv_uuid_params params = {.gpu_id = item->raw.gpu_id};
    keel_status status = rm_control(client, "reading the card's UUID", client->handle,
                                    NV_CONTROL_UUID, &params, sizeof params, err);
    if (status == KEEL_OK)
        memcpy(item->uuid, params.text, sizeof item->uuid - 1);
    return status;
}

/* The one card whose UUID starts so, or NULL. */
static card *find_uuid(const rm_client *client, card_list *cards, const char *start,
                       size_t length) {
    card *found = NULL;
    for (card *item = cards->items; item < cards->items + cards->count; item++) {
        read_uuid(client, item, NULL);
        if (strncasecmp(item->uuid, start, length))
            continue;
        if (found)
            return NULL;
        found = item;
    }
    return found;
}

/* As in CUDA, the list holds numbers and starts of UUIDs, and ends at the first that is wrong. */
static void keep_visible(const rm_client *client, card_list *cards, const char *visible) {
    card_list kept = {0};
    for (const char *word = visible; *word;) {
        size_t length = strcspn(word, ",");
        char *end;
        unsigned long index = strtoul(word, &end, 10);
        card *item = NULL;
        if (is_uuid(word))
            item = find_uuid(client, cards, word, length);
        else if (length && end == word + length && index < cards->count)
            item = &cards->items[index];
        if (!item || !item->raw.valid)
            break;
        kept.items[kept.count++] = *item;
        item->raw.valid = false;
        word += length + (word[length] == ',');
    }
    *cards = kept;
}

static keel_status list_cards(const rm_client *client, const char *visible, card_list *cards,
                              keel_error *err) {
    nv_card_info raw[NV_MAX_CARDS];
    keel_status status = rm_list_cards(client, raw, err);
    if (status != KEEL_OK)
        return status;

    cards->count = 0;
    for (unsigned i = 0; i < NV_MAX_CARDS; i++)
        if (raw[i].valid)
            cards->items[cards->count++] = (card){
                .raw = raw[i], .allowed = rm_card_access(client, raw[i].minor, NULL) == KEEL_OK};
    qsort(cards->items, cards->count, sizeof(card), compare_cards);
    if (visible)
        keep_visible(client, cards, visible);
    return KEEL_OK;
}

/* ---- Describing ---- */

static keel_status read_name_and_memory(rm_card *handle, keel_device_info *info, keel_error *err) {
    const rm_client *client = handle->client;
    nv_name_params name = {0};
    keel_status status = rm_control(client, "reading the card's name", handle->subdevice,
                                    NV_CONTROL_NAME, &name, client->branch->name_bytes, err);
    if (status != KEEL_OK)
        return status;
    memcpy(info->name, name.text, sizeof info->name - 1);
    status = rm_memory_bytes(handle, &info->memory_bytes, err);
    if (handle->in_sandbox) /* So a card is qualified for each way of mapping apart. */
        snprintf(info->driver, sizeof info->driver, "nvidia %.32s, through UVM", client->version);
    return status;
}

static keel_status read_chip(const rm_card *handle, keel_device_info *info, nv_facts *facts,
                             keel_error *err) {
    enum { VERSION, TPCS, WARPS, SMS };
    nv_info items[] = {[VERSION] = {.index = NV_GR_INFO_SM_VERSION},
                       [TPCS] = {.index = NV_GR_INFO_TPC_COUNT},
                       [WARPS] = {.index = NV_GR_INFO_WARPS_PER_SM},
                       [SMS] = {.index = NV_GR_INFO_SMS_PER_TPC}};
    nv_gr_info_params params = {.list = {.count = COUNT_OF(items), .items = items}};
    keel_status status = rm_control(handle->client, "reading the kind of chip", handle->subdevice,
                                    NV_CONTROL_GR_INFO, &params, sizeof params, err);
    if (status != KEEL_OK)
        return status;

    const nv_chip *chip = nv_chip_find(items[VERSION].value);
    *facts = (nv_facts){chip, items[TPCS].value, items[WARPS].value, items[SMS].value};
    if (!chip)
        return error_set(err, KEEL_NO_DEVICE,
                         "%s has a chip that keel does not know (SM version 0x%x)", info->name,
                         items[VERSION].value);
    nv_describe(facts, info);
    if (!chip->qmd)
        return error_set(err, KEEL_NO_DEVICE,
                         "%s is a card of the %s family (%s), for which keel has no native path",
                         info->name, chip->family, info->target);
    return KEEL_OK;
}

/* Fills `info` as far as it gets, even when it fails. */
static keel_status open_card(const rm_client *client, card_list *cards, unsigned index,
                             rm_card *handle, keel_device_info *info, nv_facts *facts,
                             keel_error *err) {
    card *item = &cards->items[index];
    *info = KEEL_INIT(keel_device_info, .name = "NVIDIA card");
    snprintf(info->id, sizeof info->id, "nv:%u", index);
    snprintf(info->driver, sizeof info->driver, "nvidia %.32s", client->version);
    snprintf(info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.%x",
             item->raw.domain & 0xfffff, item->raw.bus, item->raw.slot, item->raw.function);

    keel_status status = rm_check_branch(client, err);
    if (status == KEEL_OK)
        status = rm_card_open(handle, client, &item->raw, err);
    if (status != KEEL_OK)
        return status;

    status = read_uuid(client, item, err);
    memcpy(info->uuid, item->uuid, sizeof info->uuid);
    if (status == KEEL_OK)
        status = read_name_and_memory(handle, info, err);
    if (status == KEEL_OK)
        status = read_chip(handle, info, facts, err);
    if (status == KEEL_OK)
        info->only_by_name =
            client->branch_is_guess || client->branch->number != facts->chip->proven_branch;
    else
        rm_card_close(handle);
    return status;
}

static bool lacks_persistence(const rm_card *handle) {
    uint32_t state = NV_PERSISTENCE_ENABLED;
    return rm_control(handle->client, "reading the persistence mode", handle->device,
                      NV_CONTROL_PERSISTENCE, &state, sizeof state, NULL) == KEEL_OK &&
           state != NV_PERSISTENCE_ENABLED;
}

void nv_each(driver_system *system, const char *visible,
             void (*visit)(void *context, const keel_device_info *info), void *context) {
    if (system->access(system, NV_CONTROL_PATH) == -ENOENT)
        return;

    rm_client client;
    card_list cards = {0};
    keel_error problem;
    bool opened = rm_client_open(&client, system, (tracer){0}, &problem) == KEEL_OK;
    if (!opened || list_cards(&client, visible, &cards, &problem) != KEEL_OK)
        visit(context, &KEEL_INIT(keel_device_info, .id = "nv:0", .name = "NVIDIA card",
                                  .problem = problem.message));

    for (unsigned i = 0; i < cards.count; i++) {
        rm_card handle;
        keel_device_info info;
        nv_facts facts;
        if (open_card(&client, &cards, i, &handle, &info, &facts, &problem) == KEEL_OK) {
            info.lacks_persistence = lacks_persistence(&handle);
            rm_card_close(&handle);
        } else {
            info.problem = problem.message;
        }
        visit(context, &info);
    }
    if (opened)
        rm_client_close(&client);
}

drm_cards nv_nouveau_cards(driver_system *system, const char *visible) {
    bool has_module = system->access(system, NV_CONTROL_PATH) != -ENOENT;
    return (drm_cards){system, DRM_NOUVEAU, has_module ? NULL : visible, .by_address = has_module};
}

/* ---- Choosing ---- */

static keel_status open_for(nv_device *device, card_list *cards, unsigned index, keel_error *err) {
    keel_status status = open_card(&device->client, cards, index, &device->card, &device->base.info,
                                   &device->facts, err);
    if (status == KEEL_OK)
        device->base.f32_per_f64 = device->facts.chip->f32_per_f64;
    return status;
}

static keel_status open_proven(nv_device *device, card_list *cards, unsigned index,
                               keel_error *err) {
    const rm_client *client = &device->client;
    keel_status status = open_for(device, cards, index, err);
    if (status != KEEL_OK)
        return error_wrap(err, status, "nv:%u", index);
    if (!device->base.info.only_by_name)
        return KEEL_OK;

    rm_card_close(&device->card);
    return error_set(err, KEEL_NO_DEVICE,
                     "nv:%u: keel has not been tested on %s under module %s; keel doctor --device "
                     "nv:%u qualifies it",
                     index, device->base.info.target, client->version, index);
}

/* `cards->count` if there is none. */
static unsigned find_id(const rm_client *client, card_list *cards, const char *id) {
    unsigned index = 0;
    uint64_t key;
    if (parse_index(id, &index))
        return MIN(index, cards->count);
    if (driver_parse_pci(id, &key)) {
        while (index < cards->count && card_pci_key(&cards->items[index]) != key)
            index++;
        return index;
    }
    const card *item = find_uuid(client, cards, id, strlen(id));
    return item ? (unsigned)(item - cards->items) : cards->count;
}

keel_status nv_card_choose(nv_device *device, const char *visible, const char *id,
                           keel_error *err) {
    card_list cards;
    keel_status status = rm_check_branch(&device->client, err);
    if (status == KEEL_OK)
        status = list_cards(&device->client, visible, &cards, err);
    if (status != KEEL_OK)
        return status;

    unsigned index = id ? find_id(&device->client, &cards, id) : 0;
    if (index == cards.count)
        return error_set(err, KEEL_NO_DEVICE, "no such card: this machine shows %u of NVIDIA's%s%s",
                         cards.count, visible ? " with CUDA_VISIBLE_DEVICES=" : "",
                         visible ? visible : "");
    if (id)
        return open_for(device, &cards, index, err);

    /* If none will do, the first one's problem is the one to report. */
    status = open_proven(device, &cards, 0, err);
    for (index = 1; index < cards.count && status != KEEL_OK; index++)
        if (open_proven(device, &cards, index, NULL) == KEEL_OK)
            status = KEEL_OK;
    return status;
}
