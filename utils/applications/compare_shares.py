#!/usr/bin/env python3
"""Compares the moved shares that `rivet auto --all` gave with a recording of its outputs.

usage: compare_shares.py RIVET FOLDER RESULT RECORDING

RESULT is the JSON of `auto`. Exits with 1 if a share is more than 5 points off.
"""
import json
import os
import subprocess
import sys
from typing import Any

MOST_ERROR = 0.05
# With fewer samples, the recording itself is too often 5 points off.
FEWEST_SAMPLES = 500


def report(rivet: str, *arguments: str) -> Any:
    done = subprocess.run([rivet, "report", "--json", *arguments], stdout=subprocess.PIPE,
                          check=True)
    return json.loads(done.stdout)


def agree(name: str, claimed: float, recorded: float) -> bool:
    is_near = abs(claimed - recorded) <= MOST_ERROR
    print(f"{name}: {claimed:.1%} claimed, {recorded:.1%} recorded{'' if is_near else '; off'}")
    return is_near


def main(rivet: str, folder: str, result_path: str, recording: str) -> int:
    with open(result_path, encoding="utf-8") as file:
        result = json.load(file)
    if "moved_share" not in result:
        print("no share was claimed, since", result["time_unknown_because"])
        return 0
    recorded = report(rivet, "-p", recording)["recordings"][0]["files"]
    total = sum(file["samples"] for file in recorded)
    in_new_code = 0.0
    shares = []
    for optimized in (file for file in result["files"] if "moved_share" in file):
        names = [optimized["path"], *optimized["other_names"]]
        names += [os.path.realpath(folder + name) for name in names]
        samples = sum(file["samples"] for file in recorded if file["path"] in names)
        if not samples:
            continue
        share = 1 - report(rivet, folder + optimized["path"], "-p", recording)["old_code_share"]
        in_new_code += share * samples
        if optimized["shares_of"] == "time" and samples >= FEWEST_SAMPLES:
            shares.append((optimized["path"], optimized["moved_share"], share))
    is_near = agree(f"the application, in {total} samples", result["moved_share"],
                    in_new_code / total)
    are_files_near = all([agree(*share) for share in shares])
    return 0 if are_files_near and (is_near or total < FEWEST_SAMPLES) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
