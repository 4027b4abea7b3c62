"""WSL2's adapters, on a simulated machine that stands in for the real one."""

import pytest

# The module's calls in order, with one card. Asking a name may fail, and nothing comes of it.
STAGES = {
    1: "enumerating adapters",
    5: "asking an adapter's type",
    7: "asking an adapter's memory budget",
    9: "opening an adapter by its LUID",
    10: "creating a device",
    11: "creating a monitored fence",
    12: "signalling a monitored fence",
    13: "signalling a monitored fence",
    14: "waiting for a monitored fence",
}


def machine(settings="", **more):
    return {"KEEL_SIM_MACHINE": "wsl2", "KEEL_SIM": settings, "KEEL_DEVICE": ""} | more


def adapters(keel, settings):
    found = keel.json("devices", env=machine(settings))["devices"]
    return [device for device in found if device["id"].startswith("dxg:")]


def said(keel, topic, options="", **more):
    found = keel.json(f"doctor {options}", **more)["findings"]
    return [f"{item['level']}: {item['text']}" for item in found if item["topic"] == topic]


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_cards_go_by_budget_and_before_the_integrated_gpu(keel, seed):
    found = adapters(keel, f"cards=3,vram=4G,seed={seed}")
    assert [(device["id"], device["name"], device["memory_bytes"] >> 30) for device in found] == [
        ("dxg:0", "Simulated card 3", 12),
        ("dxg:1", "Simulated card 2", 8),
        ("dxg:2", "Simulated card 1", 4),
        ("dxg:3", "Simulated integrated GPU", 20),
    ]
    assert "kernels run through vk:N" in found[0]["driver"]


def test_doctor_runs_the_round_trip_and_auto_takes_no_adapter(keel, tmp_path):
    env = machine(KEEL_NATIVE="try", XDG_STATE_HOME=str(tmp_path))
    trips = said(keel, "WSL2", env=env)
    assert [line.split()[:5] for line in trips] == [
        ["ok:", "a", "fence", "on", adapter] for adapter in ["dxg:0", "dxg:1"]
    ]
    assert said(keel, "WSL2", "--device dxg:1", env=env) == trips[1:]
    assert "picks cpu" in said(keel, "auto", env=env)[0]


@pytest.mark.parametrize(("call", "stage"), STAGES.items())
def test_a_refusal_names_its_stage(keel, call, stage):
    # An adapter that cannot be examined comes last.
    adapter = "dxg:1" if stage.startswith("asking") else "dxg:0"
    out, _ = keel(f"doctor --device {adapter}", 3, env=machine(f"fail={call}"))
    assert any("WSL2" in line and f"{stage}: " in line for line in out.splitlines())


def test_an_adapter_needs_no_name(keel):
    assert adapters(keel, "fail=6")[0]["name"] == "Adapter of the Windows host"


def test_a_file_that_cannot_be_opened_is_listed_and_a_missing_one_is_not(keel):
    assert "Permission denied" in adapters(keel, "denied=/dev/dxg")[0]["problem"]
    assert adapters(keel, "missing=/dev/dxg") == []


@pytest.mark.parametrize(
    ("settings", "adapter", "status", "words"),
    [
        ("", "dxg:0", 1, "kernels run through vk:N"),
        ("", "dxg:2", 3, "Windows shows 2"),
        ("missing=/dev/dxg", "dxg:0", 3, "only WSL2 has it"),
    ],
)
def test_a_kernel_is_refused(keel, settings, adapter, status, words):
    keel.fails(f"{keel.holder('u32')} --device {adapter}", status, words, env=machine(settings))
