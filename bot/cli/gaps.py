"""`casekeep gaps`: what customers ask that the docs do not answer."""

from typing import TYPE_CHECKING, Annotated, Any

from bot.cli import flags
from bot.cli.flags import AsJson
from bot.cli.runner import Commands, load_settings, opened_memory
from bot.terminal import KEYWORD_ONLY, say_result, warn
from memory import InvalidInputError
from memory.text import counted, one_line

if TYPE_CHECKING:
    from bot.reports.gaps import Gap
    from memory import MemoryManager

app = Commands()


@app.command()
async def gaps(
    draft: Annotated[
        str | None, flags.text_option("ID", "Print an article for this gap, in Markdown.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the questions that had no source, grouped, with the engineers' answers."""
    from bot.reports.gaps import answered_gap, load_gaps

    async with opened_memory() as memory:
        if not await memory.warm_up():
            warn(KEYWORD_ONLY)
        if draft is None:
            found = [_fields(gap) for gap in await load_gaps(memory)]
            data: dict[str, Any] = {"gaps": found}
            text = "\n\n".join(map(_lines, found)) or "No question is without a source."
        else:
            text = await _article(memory, await answered_gap(memory, draft))
            data = {"id": draft, "article": text}
    say_result(as_json, data, text)


async def _article(memory: "MemoryManager", gap: "Gap") -> str:
    from bot.agent.models import Models
    from bot.jobs.job import JobError, Later
    from bot.reports.gaps import outline, write_article

    async with Models.for_command(load_settings(), memory) as models:
        try:
            if extractor := await models.extractor_within_limit(None):
                return await write_article(memory, gap, extractor)
        except Later:
            raise InvalidInputError(
                "CASEKEEP_DAILY_SPEND is reached. Run this again tomorrow."
            ) from None
        except JobError as error:
            raise InvalidInputError(f"The model failed ({error}). Try again.") from None
    warn("No model is set up, so this is an outline of the engineers' answers.")
    return await outline(memory, gap)


def _fields(gap: "Gap") -> dict[str, Any]:
    return {
        "id": gap.questions[0].id,
        "tickets": len(gap.questions),
        "customers": gap.customers,
        "questions": [each.text for each in gap.questions],
        "answers": gap.answers,
    }


def _lines(gap: dict[str, Any]) -> str:
    reach = f"{counted(gap['customers'], 'customer')}, {counted(gap['tickets'], 'ticket')}"
    answers = [f"  > {one_line(each, 200)}" for each in gap["answers"][-3:]]
    heading = f"{gap['id']}  {one_line(gap['questions'][0], 120)} ({reach})"
    return "\n".join([heading, *(answers or ["  No engineer has answered."])])
