"""Qualifying a card, on simulated machines that stand in for the real one."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

CARDS = [("sm_86", "", "nv:0"), ("sm_90", "nouveau=1", "nv:0"), ("gfx1030", "", "amd:0")]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def machine(chip, state, **more):
    return {"KEEL_SIM_MACHINE": chip, "XDG_STATE_HOME": str(state), "KEEL_DEVICE": "", **more}


def choice(keel, env):
    findings = keel.json("doctor", env=env)["findings"]
    return next(f["text"] for f in findings if f["topic"] == "auto").split()[1].rstrip(",")


@pytest.mark.parametrize(("chip", "settings", "card"), CARDS)
def test_auto_takes_a_card_once_it_is_qualified(keel, state, chip, settings, card):
    env = machine(chip, state, KEEL_SIM=settings)
    assert choice(keel, env) != card
    assert f"keel doctor --device {card}" in keel("doctor", env=env)[0]
    assert not state.exists()

    findings = keel.json(f"doctor --device {card}", env=env)["findings"]
    steps = [f["text"] for f in findings if f["topic"] == "step"]
    assert steps[0] == "opening"
    assert steps.index("a fill and a copy on the card") < steps.index("a kernel of one store")
    assert choice(keel, env) == card
    assert choice(keel, machine("sm_89", state)) == "cpu"


def test_a_new_module_must_be_qualified_afresh(keel, state):
    keel("doctor --device nv:0", env=machine("sm_86", state))
    assert choice(keel, machine("sm_86", state, KEEL_SIM="branch=570")) == "cpu"


def test_a_card_in_a_sandbox_is_qualified_apart(keel, state):
    sandbox = machine("sm_86", state, KEEL_SIM="sandbox=1")
    keel("doctor --device nv:0", env=machine("sm_86", state))
    assert choice(keel, sandbox) == "cpu"
    keel("doctor --device nv:0", env=sandbox)
    assert choice(keel, sandbox) == "nv:0"


def test_a_program_may_try_for_itself(keel, state):
    assert choice(keel, machine("sm_75", state, KEEL_NATIVE="try")) == "nv:0"
    assert choice(keel, machine("sm_75", state)) == "nv:0"


def test_programs_that_start_together_agree(keel, state):
    env = machine("sm_75", state, KEEL_NATIVE="try")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(choice, keel, env)
        while not first.done() and not list(state.glob("keel/qualified/" + "?" * 16)):
            time.sleep(0.005)
        assert [choice(keel, env), first.result()] == ["nv:0", "nv:0"]


def test_nothing_is_tried_unasked_where_no_note_can_be_kept(keel, state):
    state.write_text("a file, not a folder")
    env = machine("sm_86", state, KEEL_NATIVE="try", KEEL_DEBUG="push")
    assert "doorbell of channel" not in keel("doctor", env=env)[1]
    assert "doorbell of channel" in keel("doctor --device nv:0", 3, env=env)[1]


def test_a_failure_names_its_step_and_is_not_tried_again_unasked(keel, state):
    out, _ = keel("doctor --device nv:0", 3, env=machine("sm_86", state, KEEL_SIM="vram=1M"))
    assert "the step 'memory'" in out
    assert "a kernel of one store" not in out
    assert choice(keel, machine("sm_86", state, KEEL_NATIVE="try")) == "cpu"
    keel("doctor --device nv:0", env=machine("sm_86", state))
    assert choice(keel, machine("sm_86", state)) == "nv:0"


def test_a_pass_that_cannot_be_noted_says_so(keel, state):
    state.write_text("a file, not a folder")
    assert "it passed, but" in keel("doctor --device nv:0", 3, env=machine("sm_86", state))[0]
