"""Seeds faults in ascendc_linear and ascendc_flash_attention, and counts those that the checker or check_op catches."""

import argparse
import collections
import re
import sys
import tempfile
from pathlib import Path

from rich.progress import track

sys.path.pop(0)  # This folder has another `checker`.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from checker.cube_mutants import HARMLESS, MISSED, Trial, reason_for  # type: ignore[import-not-found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the mutants whose name matches this")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder) / "ops")
        print(f"No false alarm in {len(trial.cases)} cases.")
        mutants = [mutant for mutant in trial.mutants if re.search(only, mutant)]
        catchers = {mutant: trial.catcher_of(mutant) for mutant in track(mutants, "Running mutants")}

    survivors = collections.defaultdict(list)
    for mutant in (mutant for mutant, catcher in catchers.items() if catcher is None):
        if reason := reason_for(mutant, HARMLESS):
            survivors[f"Harmless: {reason}"].append(mutant)
        else:
            survivors[f"Missed: {reason_for(mutant, MISSED) or 'No reason is known.'}"].append(mutant)
    for reason, names in sorted(survivors.items()):
        print(reason, *names, sep="\n    ")

    harmless = sum(len(names) for reason, names in survivors.items() if reason.startswith("Harmless"))
    caught = collections.Counter(filter(None, catchers.values()))
    harmful = len(mutants) - harmless
    print(f"\n{len(mutants)} mutants: {harmless} harmless and {harmful} harmful, of which")
    for catcher, count in caught.most_common():
        print(f"{count:5} caught by {catcher}")
    print(f"{harmful - caught.total():5} missed")
    shares = [count / max(harmful, 1) for count in (caught.total(), caught.total() - caught["only a warning"])]
    print("Caught: {:.1%}, or {:.1%} without the warnings.".format(*shares))


if __name__ == "__main__":
    main()
