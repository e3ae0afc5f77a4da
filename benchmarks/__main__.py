"""python -m benchmarks NAME [OPTIONS]. Any module here that has a `__main__` block is a benchmark."""

import ast
import runpy
import sys
from pathlib import Path


def benchmarks():
    """Each one's module and summary, by name. They are not imported, as some take seconds."""
    folder, found = Path(__file__).parent, {}
    for file in sorted([*folder.glob("[a-z]*.py"), *folder.glob("*/__main__.py")]):
        source = file.read_text(encoding="utf-8")
        if 'if __name__ == "__main__":' in source:
            module = file.relative_to(folder).parts[0].removesuffix(".py")
            summary = (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
            found[module.replace("_", "-")] = module, summary
    return found


def main():
    known, name = benchmarks(), "".join(sys.argv[1:2])
    if name not in known:
        print("usage: python -m benchmarks NAME [--help]\n")
        for each, (_, summary) in known.items():
            print(f"{each:20}{summary}")
        sys.exit(0 if name in ("", "-h", "--help") else f"\nThere is no benchmark named {name}.")
    del sys.argv[1]
    runpy.run_module(f"benchmarks.{known[name][0]}", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
