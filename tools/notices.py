"""Print the licence notices of the crates that the wheel links. `make notices` saves them."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

TARGETS = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
]
ROOT = Path(__file__).resolve().parent.parent


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def licence_texts(directory: Path, licence: str) -> list[str]:
    """The crate's licence files; of a choice between MIT and others, only MIT's."""
    files = sorted(
        p
        for p in directory.iterdir()
        if re.match("licen[sc]e|copying|notice", p.name.lower()) and p.is_file()
    )
    mit = [file for file in files if "mit" in file.name.lower()]
    chosen = mit if mit and re.search(" OR |/", licence) and " AND " not in licence else files
    return [file.read_text(encoding="utf-8").strip() for file in chosen]


def main() -> None:
    targets = [f"--target={target}" for target in TARGETS]
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines() if line}
    users = defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            texts = licence_texts(Path(crate["manifest_path"]).parent, crate["license"])
            authors = ", ".join(re.sub(" <.*>", "", author) for author in crate["authors"])
            fallback = (
                f"By {authors or 'its authors'}. The crate ships no licence file. The terms are "
                "the standard text of the licence named above, as given elsewhere in this file."
            )
            users["\n\n".join(texts) or fallback].append(
                f"{crate['name']} {crate['version']} ({crate['license']})"
            )
    print("The plumbfit wheel contains the Rust standard library (MIT OR Apache-2.0, copyright The")
    print("Rust Project Contributors) and code from the following crates.")
    for text, crates in users.items():
        print("", "=" * 80, *crates, "-" * 80, text, sep="\n")


if __name__ == "__main__":
    main()
