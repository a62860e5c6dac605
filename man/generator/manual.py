"""Run by scripts/generate-manual. Its results are committed, so that building needs no Python."""

import argparse
import sys
from pathlib import Path

import completions
import man_pages
import reference_pages
from manual_sources import SOURCE, Programs


def generate(programs: Programs) -> dict[str, str]:
    files = {
        "man/jobstats.1.in": man_pages.command_page(programs),
        "man/jobstats.conf.5.in": man_pages.config_page(),
        "man/libjobstats.3.in": man_pages.library_page(),
        "docs/reference.md": reference_pages.reference(programs),
        "docs/config.md": reference_pages.config(),
    }
    for name in "jobstatsd", "jobstats-ship", "jobstats-serve":
        files[f"man/{name}.8.in"] = man_pages.node_page(programs, name)
    for name in "jobstats", "jobstatsd", "jobstats-ship":
        files[f"man/{name}.bash.in"] = completions.bash(programs, name)
        files[f"man/{name}.zsh.in"] = completions.zsh(programs, name)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/generate-manual")
    parser.add_argument("--check", action="store_true", help="only name the stale files")
    parser.add_argument("bin", type=Path, help="the folder of the programs")
    options = parser.parse_args()
    stale = []
    for name, text in generate(Programs(options.bin)).items():
        path = SOURCE / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            stale.append(name)
            if not options.check:
                path.write_text(text, encoding="utf-8")
    if stale and options.check:
        sys.exit(f"stale: {', '.join(stale)}\nRun scripts/generate-manual, and commit the result.")
    for name in stale:
        print("wrote", name)


if __name__ == "__main__":
    main()
