from typing import Annotated

import typer


def command(json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False) -> None:
    """List the methods, with what each needs and costs."""
    from rich import box
    from rich.table import Table

    from asktwice.cli.terminal import plain, print_json, stdout
    from asktwice.methods import list_methods

    methods = list_methods()
    if json:
        print_json(
            [{"name": m.name, "score": m.summary, "needs": list(m.needs), "cost": m.cost} for m in methods]
        )
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Method", no_wrap=True)
    for heading in ("Score", "Needs", "Cost (calls beyond the reply)"):
        table.add_column(heading, overflow="fold")
    for method in methods:
        table.add_row(*map(plain, (method.name, method.summary, ", ".join(method.needs), method.cost)))
    stdout.print(table)
