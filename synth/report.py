"""A synthesis report as a table for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

HEADINGS = {
    "luts": "LUTs",
    "ffs": "FFs",
    "dsps": "DSPs",
    "brams": "BRAMs",
    "urams": "URAMs",
    "memory_bits": "memory bits",
    "lut_levels": "LUT levels",
}
_ASIC_HEADINGS = {
    "logic_area": "cell area",
    "ffs": "FFs",
    "memory_area": "memory area",
    "memory_bits": "memory bits",
    "logic_power_mw": "logic mW",
    "memory_power_mw": "memory mW",
}


def fpga_headings(targets: Iterable[str]) -> dict[str, str]:
    """`urams` counts the largest RAMs, whatever the family calls them."""
    names = {"xcup": "URAMs", "ice40": "SPRAMs"}
    present = set(targets)
    found = [name for target, name in names.items() if target in present]
    return HEADINGS | ({"urams": " or ".join(found)} if found else {})


def format_number(value: float) -> str:
    """Whole numbers in full, and others to four figures."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:,.4g}"


def format_table(
    rows: Sequence[Sequence[str]], *, headers: Sequence[str], style: str = "simple"
) -> str:
    """Names on the left and figures on the right, all as they are given."""
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    return tabulate(rows, headers, style, colalign=alignment, disable_numparse=True)


def format_report(report: Mapping[str, Any]) -> str:
    lines = _asic(report) if report["target"] == "asic" else _fpga(report)
    return "\n".join([*lines, *format_notes(report)])


def format_notes(report: Mapping[str, Any]) -> list[str]:
    warnings = [f"Warning: {warning}" for warning in report.get("warnings", ())]
    return warnings + [f"FAIL: {failure}" for failure in report.get("failures", ())]


def _blocks(report: Mapping[str, Any], headings: Mapping[str, str]) -> str:
    def row(name: str, figures: Mapping[str, Any]) -> list[str]:
        return [name, *(format_number(figures[key]) for key in headings)]

    rows = [row(name, figures) for name, figures in report["blocks"].items()]
    return format_table(
        [*rows, SEPARATING_LINE, row("total", report)], headers=["block", *headings.values()]
    )


def _fpga(report: Mapping[str, Any]) -> list[str]:
    lines = [
        f"{report['top']} on {report['target']}, by {report['tool']} (not vendor figures)",
        _blocks(report, fpga_headings([report["target"]])),
    ]
    if report["lut_levels"]:
        lines.append(f"The deepest path ends at {report['deepest_path_end']}")
    if "fmax_mhz" in report:
        lines.append(f"{report['fmax_mhz']:.1f} MHz on {report['device']}, by {report['router']}")
    return lines + _rate(report)


def _asic(report: Mapping[str, Any]) -> list[str]:
    lines = [
        f"{report['top']} on {report['liberty']}, by {report['tool']} and {report['timer']} "
        "(before layout)",
        _blocks(report, _ASIC_HEADINGS),
    ]
    rows = [
        [
            f"{len(row['instances'])} x {row['kind'].upper()} {row['depth']} x {row['width']}",
            *(format_number(row[key]) for key in ("area", "read_pj", "access_ns")),
            row["priced_by"],
        ]
        for row in report["memories"]
    ]
    headers = ["memory", "area of one", "pJ a read", "access ns", "priced by"]
    lines += ["", format_table(rows, headers=headers), ""] if rows else []
    parts = ", ".join(f"{k} {format_number(v)}" for k, v in report["logic_power_parts_mw"].items())
    lines += [
        f"{report['fmax_mhz']:.1f} MHz at most, from {' to '.join(report['critical_path'])}",
        f"{format_number(report['power_mw'])} mW at {report['clock_mhz']:.1f} MHz: {parts}, "
        f"memory {format_number(report['memory_power_mw'])}",
        *_rate(report),
        f"Activity: {report['activity_cycles']:,} cycles of {report['activity']}, "
        f"at {report['toggle_rate']:.3f} toggles a net and cycle",
    ]
    return lines + [f"{key.capitalize()}: {text}" for key, text in report["assumptions"].items()]


def _rate(report: Mapping[str, Any]) -> list[str]:
    unit = "sample" if "cycles_per_sample" in report else "frame"
    if f"cycles_per_{unit}" not in report:
        return []
    line = f"{format_number(report[f'cycles_per_{unit}'])} cycles a {unit}, "
    line += report["cycles_source"]
    if rate := report.get(f"{unit}s_per_second"):
        line += f": {format_number(rate)} {unit}s a second"
    if energy := report.get(f"energy_per_{unit}_nj"):
        line += f", at {format_number(energy)} nJ each"
    return [line]
