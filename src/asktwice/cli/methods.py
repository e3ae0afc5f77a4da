from typing import Annotated

import typer


def command(json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False) -> None:
    """List the methods, with what each needs and costs."""
    from rich.table import Table

    from asktwice.cli.terminal import plain, print_json, stdout
    from asktwice.uncertainty.methods import list_methods

    methods = list_methods()
    if json:
        print_json(
            [{"name": m.name, "score": m.summary, "needs": list(m.needs), "cost": m.cost} for m in methods]
        )
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for method in methods:
        terms = plain(f"\nNeeds: {', '.join(method.needs)}. Cost: {method.cost}.", "dim")
        table.add_row(plain(method.name, "bold"), plain(method.summary) + terms)
    stdout.print(table)
    stdout.print("\nHigher means less trustworthy. Cost is in model calls beyond the reply.")
