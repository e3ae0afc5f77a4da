"""`ask` and `check`, which assess one reply, and `methods`, which lists what can score it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from asktwice.cli.options import SETTINGS, Given, with_flags
from asktwice.cli.terminal import print_json
from asktwice.core.errors import CallError, InputError

_Json = Annotated[bool, typer.Option("--json", help="Print the assessment as JSON.")]
_Revise = Annotated[
    bool, typer.Option("--revise", help="Have a doubted reply rewritten, and check it again.")
]


@with_flags(settings=SETTINGS)
def ask(
    settings: Given,
    question: str,
    option: Annotated[list[str] | None, typer.Option(help="An answer to choose from. Repeatable.")] = None,
    yes_no: Annotated[bool, typer.Option("--yes-no", help="The answer is yes, no or maybe.")] = False,
    context: Annotated[str | None, typer.Option(help="Text to answer from, such as an abstract.")] = None,
    reply: Annotated[str | None, typer.Option(help="Check this reply, which another model gave.")] = None,
    as_json: _Json = False,
    revise: _Revise = False,
) -> None:
    """Answer one question, check the answer, and say whether an expert should look."""
    from asktwice.assessor import Assessor
    from asktwice.cli.screen import show
    from asktwice.core.question import Question

    if any(not text.strip() for text in option or ()):
        raise InputError("An --option is empty.")
    if settings.get("model") == "none" and reply is None:
        raise InputError("With --model none there is nothing to check. Name a model.")
    asked = Question(
        text=question, options=option, kind="yes-no" if yes_no else None, context=context, reply=reply
    )
    with Assessor(**settings) as assessor:
        assessor.check(asked)
        assessment = assessor.assess(asked, revise=revise)
    if assessment.error and assessment.reply is None:
        raise CallError(assessment.error)
    if as_json:
        print_json(assessment.model_dump(mode="json"))
    else:
        show(assessment, assessor.policy)


@with_flags(settings=SETTINGS)
def check(
    settings: Given,
    file: Path,
    question: Annotated[str | None, typer.Option(help="What the reply answers.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="A source, as text. Repeatable.")] = None,
    context_file: Annotated[
        list[Path] | None,
        typer.Option(help="A source in a file: text, PDF, Word, FHIR and more. Repeatable."),
    ] = None,
    as_json: _Json = False,
    html: Annotated[Path | None, typer.Option(help="Write the assessment as one web page.")] = None,
    fail_on_review: Annotated[
        bool, typer.Option("--fail-on-review", help="Exit with 1 if an expert should look.")
    ] = False,
    revise: _Revise = False,
) -> None:
    """Check a reply that exists already, claim by claim, against its sources.

    FILE holds the reply, or is - for a pipe.
    """
    from asktwice.checker import Checker, row_to_check
    from asktwice.cli.screen import show
    from asktwice.sources.files import read_reply

    files = context_file or []
    if html:
        from asktwice.cli.saving import check_targets, save
        from asktwice.sources.chats import sources_of
        from asktwice.view import assessment_page

        check_targets([html])
        if html.exists() and any(path.exists() and path.samefile(html) for path in (file, *files)):
            raise InputError(f"{html} is being checked, and would be lost. Name another file for --html.")
    reply = read_reply(sys.stdin.buffer if str(file) == "-" else file)
    row = row_to_check(reply, question, context[0] if context and len(context) == 1 else context, files)
    with Checker(**settings) as checker:
        assessment = checker.check_row(row, revise)
    if as_json:
        print_json(assessment.model_dump(mode="json"))
    else:
        show(assessment, checker.policy)
    if html:
        save(html, assessment_page(assessment, sources_of(row, (), ())))
    if fail_on_review and assessment.decision == "review":
        raise typer.Exit(1)


def methods(as_json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False) -> None:
    """List the methods, with what each needs and costs."""
    from rich.table import Table

    from asktwice.cli.drawing import plain, stdout
    from asktwice.uncertainty.methods.registry import list_methods

    found = list_methods()
    if as_json:
        print_json(
            [{"name": m.name, "score": m.summary, "needs": list(m.needs), "cost": m.cost} for m in found]
        )
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for method in found:
        terms = plain(f"\nNeeds: {', '.join(method.needs)}. Cost: {method.cost}.", "dim")
        table.add_row(plain(method.name, "bold"), plain(method.summary) + terms)
    stdout.print(table)
    stdout.print("\nHigher means less trustworthy. Cost is in model calls beyond the reply.")
