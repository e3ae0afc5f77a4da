import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asktwice.cli.options import with_settings

if TYPE_CHECKING:
    from asktwice.core.settings import Settings


@with_settings
def command(
    settings: "Settings",
    file: Annotated[Path, typer.Argument(help="The file that holds the reply, or - for a pipe.")],
    question: Annotated[str | None, typer.Option(help="What the reply answers.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="A source, as text. Repeatable.")] = None,
    context_file: Annotated[
        list[Path] | None,
        typer.Option(help="A source in a file: text, PDF, Word, FHIR and more. Repeatable."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the assessment as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write the assessment as one web page.")] = None,
    fail_on_review: Annotated[
        bool, typer.Option("--fail-on-review", help="Exit with 1 if an expert should look.")
    ] = False,
    revise: Annotated[
        bool, typer.Option("--revise", help="Have a doubted reply rewritten, and check it again.")
    ] = False,
) -> None:
    """Check a reply that exists already, claim by claim, against its sources."""
    from asktwice.checker import Checker, row_to_check
    from asktwice.cli.screen import show
    from asktwice.cli.terminal import print_json
    from asktwice.sources.files import read_reply

    files = context_file or []
    if html:
        _refuse_to_overwrite(html, [file, *files])
    reply = read_reply(sys.stdin.buffer if str(file) == "-" else file)
    row = row_to_check(reply, question, context[0] if context and len(context) == 1 else context, files)
    options = {name: getattr(settings, name) for name in settings.model_fields_set}
    with Checker(**options) as checker:
        assessment = checker.check_row(row, revise)
    if json:
        print_json(assessment.model_dump(mode="json"))
    else:
        show(assessment, checker.policy)
    if html:
        from asktwice.report.saving import save
        from asktwice.sources.chats import sources_of
        from asktwice.view import assessment_page

        save(html, assessment_page(assessment, sources_of(row, (), ())))
    if fail_on_review and assessment.decision == "review":
        raise typer.Exit(1)


def _refuse_to_overwrite(html: Path, inputs: list[Path]) -> None:
    from asktwice.core.errors import InputError
    from asktwice.report.saving import check_targets

    check_targets([html])
    if html.exists() and any(path.exists() and path.samefile(html) for path in inputs):
        raise InputError(f"{html} is being checked, and would be lost. Name another file for --html.")
