from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[Path, typer.Argument(help="A source in any format that check takes.")],
    json: Annotated[bool, typer.Option("--json", help="Print it as passages for a row's context.")] = False,
) -> None:
    """Show a source as the checker reads it, and what could not be read."""
    from asktwice.cli.terminal import plain, print_json, stdout
    from asktwice.sources.files import read_file

    sources, omissions = read_file(file)
    if json:
        print_json([source.as_object() for source in sources])
        return
    for source in sources:
        stdout.print(
            plain(f"== {source.name}" + f": {source.title}" * bool(source.title), "bold"), soft_wrap=True
        )
        print(plain(source.text.strip()).plain, end="\n\n")
    for sentence in omissions:
        stdout.print(plain(sentence), soft_wrap=True)
    if unread := [sentence for source in sources for sentence in source.unread]:
        lines = ["Not read, so no reply is accepted against this file:", *(f"- {each}" for each in unread)]
        stdout.print(plain("\n".join(lines), "yellow"), soft_wrap=True)
