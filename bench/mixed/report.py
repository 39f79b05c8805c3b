"""Prints the times at one rate of writes."""

import statistics

from mixed.measure import Check, Phase

ROW = "{:<16}{:>6}{:>9}{:>9}{:>9}{:>9}{:>8}{:>8}  {}"


def verdict(check: Check) -> str:
    if not check.is_equal:
        return "DIFFERS"
    return "equal" if check.on_device else "not offloaded"


def print_phase(phase: Phase) -> None:
    print(f"\n{phase.achieved_rate:.0f} transactions a second, of {phase.rate} asked for; in ms:")
    headings = "report", "runs", "median", "99th", "worst", "native", "ratio", "device", "answer"
    print(ROW.format(*headings))
    ratios = []
    for name, runs in phase.runs.items():
        times = sorted(run.ms for run in runs)
        median, native = statistics.median(times), phase.native_ms[name]
        ratios.append(native / median)
        shown = (f"{ms:.1f}" for ms in (median, times[len(times) * 99 // 100], times[-1], native))
        share = statistics.mean(run.on_device for run in runs)
        last = f"{ratios[-1]:.1f}x", f"{share:.0%}", verdict(phase.checks[name])
        print(ROW.format(name, len(runs), *shown, *last))
    print(f"geometric mean of the ratios: {statistics.geometric_mean(ratios):.1f}x", flush=True)
