"""Copies the shared libraries of a program, with their licences, to `lib` beside it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# Every system has these, and they must match its loader and each other.
RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so.*")


def libraries_of(program: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"{program} needs {', '.join(missing)}, which cannot be found")
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path).resolve() for name, path in found if not RUNTIME.fullmatch(name)}


def copy_licences(libraries: list[Path], folder: Path) -> None:
    if not shutil.which("dpkg-query"):
        print("Not Debian: add the bundled libraries' licences before you pass this wheel on.")
        return
    folder.mkdir()
    search = ["dpkg-query", "--search", *(f"*/{library.name}" for library in libraries)]
    owners = subprocess.run(search, capture_output=True, text=True, check=False).stdout
    for package in set(re.findall(r"^([a-z0-9][a-z0-9+.-]+)[:,]", owners, re.MULTILINE)):
        notice = Path("/usr/share/doc", package, "copyright")
        if not notice.exists():
            print(f"{notice} is missing: add it before you pass this wheel on.")
            continue
        shutil.copyfile(notice, folder / f"{package}.txt")
        for common in Path("/usr/share/common-licenses").iterdir():
            if re.search(rf"{re.escape(str(common))}(?![\w-])", notice.read_text(errors="replace")):
                shutil.copyfile(common, folder / f"{common.name}.txt")


def main() -> None:
    program = Path(sys.argv[1])
    folder = program.with_name("lib")
    shutil.rmtree(folder, ignore_errors=True)  # Or ldd would find the copies of an earlier build.
    libraries = libraries_of(program)
    folder.mkdir()
    for name, path in libraries.items():
        shutil.copyfile(path, folder / name)
    copy_licences(list(libraries.values()), folder / "licenses")


if __name__ == "__main__":
    main()
