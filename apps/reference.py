#!/usr/bin/env python3
"""Runs the physics programs against reference values, and prints a Markdown table.

The sizes suit a data-centre card. The exit status is 1 if a row fails or disagrees.
"""

import argparse
import functools
import json
import math
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MAX_DEVIATIONS = 3


@dataclass
class Reference:
    name: str
    command: str  # "{n}" stands for the length of the run.
    lengths: dict  # For each precision.
    quantity: str  # Its key in the JSON.
    value: float
    error: float
    source: str  # Starts with "published" only if the value was checked against its source.
    allowance: float = 0  # For a known difference between the two systems.
    scale: int = 1  # From the quantity to the value, such as from one atom to all.
    nist: int = 0  # The configuration that the command reads as nist.xyz.


def quenched(beta, value, error, source):
    command = f"keel-qcd run --lattice 16,16,16,16 --beta {beta} --trajectories {{n}}"
    lengths = {"f64": 1000, "df64": 1000}
    return Reference(f"plaquette, β = {beta}", command, lengths, "plaquette", value, error, source)


def nist_energy(number, atoms, cutoff, energy):
    return Reference(
        f"Lennard-Jones energy, NIST {number}, r_c = {cutoff}",
        f"keel-md run --input nist.xyz --cutoff {cutoff} --steps {{n}}",
        {"f64": 0, "df64": 0},
        "potential_energy",
        energy,
        0,
        "published to 5 digits: NIST SRSW; the rest are from a small independent program",
        allowance=1e-11 * abs(energy),
        scale=atoms,
        nist=number,
    )


def transition(name, quantity, value, error):
    command = "keel-anderson scan --sides 4,6,8,10,12 --disorders 15.5,17.5 --points 5 --length {n}"
    lengths = {"f64": 4000000, "df64": 1800000}
    source = "published: Slevin and Ohtsuki, PRL 82, 382"
    return Reference(name, command, lengths, quantity, value, error, source)


REFERENCES = [
    nist_energy(1, 800, 3, -4351.5401945439),
    nist_energy(1, 800, 4, -4467.4957249480),
    nist_energy(2, 200, 3, -690.00404517287),
    nist_energy(4, 30, 3, -16.790321304626),
    nist_energy(4, 30, 4, -17.060453220271),
    Reference(
        "Lennard-Jones liquid, U/N",
        "keel-md run --cells 5 --density 0.776 --temperature 0.85 --cutoff 3 --skin 0.6"
        " --truncation tail --thermostat langevin --equilibrate 10000 --sample-every 20"
        " --steps {n}",
        {"f64": 150000, "df64": 75000},
        "potential_energy",
        -5.5121,
        0.0005,
        "published: NIST SRSW, by Monte Carlo",
    ),
    Reference(
        "Yukawa D*, κ = 2, Γ = 158",
        "keel-md run --potential yukawa --coupling 158 --screening 2 --cells 6 --cutoff 7.676"
        " --skin 1 --timestep 0.1 --damping 10 --equilibrate 10000 --sample-every 50"
        " --diffusion 300 --samples 4 --steps {n}",
        {"f64": 100000, "df64": 100000},
        "diffusion",
        0.0090,
        0.0001,
        "not published: a small independent program",
    ),
    quenched(5.7, 0.54920, 0.00003, "not published: a value in common use, source unchecked"),
    quenched(6.0, 0.593678, 0.000024, "published: Boyd et al., hep-lat/9602007"),
    quenched(
        6.2, 0.61363, 0.00001, "not published: a value in common use for 24⁴, source unchecked"
    ),
    Reference(
        "deconfinement β, N_t = 4",
        "keel-qcd scan --lattice 12,12,12,4 --betas 5.64,5.74 --points 2 --rounds 4 --length 2"
        " --trajectories {n}",
        {"f64": 14000, "df64": 14000},
        "critical_beta",
        5.6908,
        0.0002,
        "published, for 16³x4: Boyd et al.",
        allowance=0.002,  # From 16³x4 to infinite volume, the peak moves by 0.0017.
    ),
    Reference(
        "plaquette, 4 flavours",
        "keel-qcd run --lattice 4,4,4,4 --beta 5.4 --mass 0.1 --residual 1e-8"
        " --force-residual 1e-4 --trajectories {n}",
        {"f64": 250, "df64": 250},
        "plaquette",
        0.5610,
        0.0002,
        "not published: a small independent program",
    ),
    Reference(
        "1D localisation length, W = 1, E = 0.5",
        "keel-anderson transfer --dim 1 --disorder 1 --energy 0.5 --length {n}",
        {"f64": 10**10, "df64": 10**10},
        "localization_length",
        89.2,
        0.1,
        "not published: a small independent program",
    ),
    Reference(
        "1D localisation length, W = 0.1, E = 0",
        "keel-anderson transfer --dim 1 --disorder 0.1 --length {n}",
        {"f64": 10**11, "df64": 10**11},
        "localization_length",
        10504.5,
        0,
        "published, as W goes to 0: Kappus and Wegner, 1981",
        allowance=1,  # The next term does not depend on W, and at W = 1 it is about -0.85.
    ),
    transition("3D critical disorder", "critical_disorder", 16.54, 0.008),
    transition("3D critical ξ/L", "critical_reduced_length", 0.576, 0.001),
    transition("3D critical exponent", "critical_exponent", 1.57, 0.01),
]


def with_error(value, error):
    """Such as 0.59368(24)."""
    if not error:
        return f"{value:.12g}"
    places = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{places}f}({round(error * 10**places)})"


def judge(reference, found):
    """Returns the result as text, the verdict, and whether that is agreement."""
    if found["mean"] is None or found["error"] is None:
        return "none", "no result", False
    mean, error = found["mean"] * reference.scale, found["error"] * reference.scale
    distance = abs(mean - reference.value)
    spread = math.hypot(error, reference.error)
    agrees = distance <= MAX_DEVIATIONS * spread + reference.allowance
    notes = ["yes" if agrees else "NO"]
    notes += [f"{distance / spread:.1f} sigma"] if spread else []
    notes += ["short run"] if found.get("too_short") else []
    return with_error(mean, error), ", ".join(notes), agrees


def as_xyz(path):
    """NIST's file has the box's edges, the count of atoms, and each atom's number and position."""
    edges, (count,), *atoms = (line.split() for line in path.read_text().strip().splitlines())
    lines = [count, 'Lattice="{} 0 0 0 {} 0 0 0 {}"'.format(*edges)]
    return "\n".join(lines + [" ".join(["X", *atom[1:]]) for atom in atoms])


@functools.cache
def execute(build, command, nist_file):
    """Rows with the same command share one run."""
    program, *words = shlex.split(command)
    with tempfile.TemporaryDirectory() as folder:
        if nist_file:
            Path(folder, "nist.xyz").write_text(as_xyz(nist_file))
        return subprocess.run(
            [build / program, *words], cwd=folder, stdout=subprocess.PIPE, check=False
        )


def run(reference, precision, arguments):
    """Prints a row, and returns whether it agrees."""
    length = math.ceil(reference.lengths[precision] * arguments.effort)
    command = f"{reference.command.format(n=length)} --precision {precision}"
    start = time.monotonic()
    original = reference.nist and arguments.nist / f"lj_sample_config_periodic{reference.nist}.txt"
    process = execute(arguments.build, f"{command} --device {arguments.device} --json", original)
    result, verdict, agrees = "none", f"exit status {process.returncode}", False
    if process.returncode == 0:
        result, verdict, agrees = judge(reference, json.loads(process.stdout)[reference.quantity])
    expected = with_error(reference.value, reference.error)
    seconds = f"{time.monotonic() - start:.1f}"
    cells = [reference.name, precision, result, expected, verdict, reference.source, seconds]
    print("", *cells, f"`{command}`", "", sep="|", flush=True)
    return agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only rows whose name or command has one")
    parser.add_argument("--build", type=Path, default=Path("build"), help="holds the programs")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--precision", choices=["f64", "df64"], help="by default, both")
    parser.add_argument("--effort", type=float, default=1, help="multiplies each run's length")
    parser.add_argument("--nist", type=Path, help="holds NIST's lj_sample_config_periodicN.txt")
    arguments = parser.parse_args()
    arguments.build = arguments.build.resolve()

    words = arguments.words or [""]
    chosen = [row for row in REFERENCES if any(word in row.name + row.command for word in words)]
    if not chosen:
        parser.error("no row has any of those words")
    if not arguments.nist and any(row.nist for row in chosen):
        print("Leaving out NIST's configurations: give --nist FOLDER.", file=sys.stderr)
        chosen = [row for row in chosen if not row.nist]
    print("|quantity|precision|result|reference|agrees|source|seconds|command|")
    print("|---|---|---|---|---|---|--:|---|", flush=True)
    precisions = [arguments.precision] if arguments.precision else ["f64", "df64"]
    verdicts = [run(row, precision, arguments) for row in chosen for precision in precisions]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
