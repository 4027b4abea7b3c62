/* The command and the tests have the simulator linked in. Any other program loads it on first use,
 * from beside the file that holds keel, or else from where the system keeps libraries. */
#include "runtime/simulator.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/drm/drm.h"
#include "driver/nv/nv.h"
#include "sim/sim.h"

#pragma weak keel_sim_create

typedef __typeof__(keel_sim_create) sim_create;

/* It stays loaded: a device may outlive any one caller. */
static keel_status load(sim_create **out, keel_error *err) {
    static const char INSIDE_KEEL = 0;
    if (!driver_can_open_libraries())
        return error_set(err, KEEL_NO_DEVICE,
                         "a program linked with -static cannot load the simulator");
    Dl_info self;
    const char *slash = dladdr(&INSIDE_KEEL, &self) ? strrchr(self.dli_fname, '/') : NULL;
    void *library = NULL;
    if (slash) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/" SIM_LIBRARY, (int)(slash - self.dli_fname),
                 self.dli_fname);
        library = dlopen(path, RTLD_NOW);
    }
    if (!library)
        library = dlopen(SIM_LIBRARY, RTLD_NOW);
    *out = library ? (sim_create *)dlsym(library, "keel_sim_create") : NULL;
    if (!*out)
        return error_set(err, KEEL_NO_DEVICE,
                         "cannot load the simulator (%s); put it beside the file that holds keel, "
                         "or its folder in LD_LIBRARY_PATH",
                         dlerror());
    return KEEL_OK;
}

static keel_status open_first_card(driver_system *system, tracer trace, driver_device **out,
                                   keel_error *err) {
    drm_cards amd = {system, .module = DRM_AMDGPU}, nouveau = nv_nouveau_cards(system, NULL);
    if (drm_has(amd, AMD_PREFIX "0"))
        return drm_open(amd, AMD_PREFIX "0", trace, out, err);
    if (drm_has(nouveau, "nv:0"))
        return drm_open(nouveau, "nv:0", trace, out, err);
    return nv_open(system, NULL, "nv:0", trace, out, err);
}

keel_status simulator_create(const char *target, driver_system **out, keel_error *err) {
    sim_create *create = keel_sim_create;
    keel_status status = create ? KEEL_OK : load(&create, err);
    return create ? create(target, getenv("KEEL_SIM"), out, err) : status;
}

keel_status simulator_open(const char *target, tracer trace, driver_device **out, keel_error *err) {
    driver_system *system = NULL;
    keel_status status = simulator_create(target, &system, err);
    if (status == KEEL_OK)
        status = open_first_card(system, trace, out, err);
    if (status == KEEL_OK)
        snprintf((*out)->info.id, sizeof(*out)->info.id, "sim:%s", target);
    return status;
}
