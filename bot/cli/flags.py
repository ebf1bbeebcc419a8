"""The options that several commands share.

Their text is parsed before the store is opened, so that a mistake is a usage error.
"""

from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import typer

from bot.text.characters import tidy
from bot.text.dates import Order, read_as_of, read_date
from memory import InvalidInputError, TicketKind, TicketOutcome
from memory.text import is_id

if TYPE_CHECKING:
    from bot.importing.tickets.reading import ImportOptions


def text_option(metavar: str, help: str) -> Any:
    """An option that may not be blank."""

    def parse(text: str) -> str:
        if not text.strip():
            raise typer.BadParameter("it is empty.")
        return text.strip()

    return typer.Option(parser=parse, metavar=metavar, help=help)


def date_option(help: str, read: Callable[[str], datetime] = read_date) -> Any:
    def parse(text: str) -> datetime:
        try:
            return read(text)
        except InvalidInputError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(parser=parse, metavar="DATE", help=help)


def as_of_option(help: str) -> Any:
    return date_option(f"{help} A day alone means its end, in UTC.", read_as_of)


def _known_encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        hint = f"{name!r} is not an encoding. Give one such as utf-8 or cp1250."
        raise typer.BadParameter(hint) from None
    return name


def _zone(name: str) -> tzinfo | None:
    if known := next((z for z in available_timezones() if z.lower() == name.lower()), None):
        return ZoneInfo(known)
    try:
        return datetime.strptime(name.upper().removeprefix("UTC"), "%z").tzinfo
    except ValueError:
        hint = f"{name!r} is not a time zone. Give one such as Europe/Berlin or +02:00."
        raise typer.BadParameter(hint) from None


def _customer(id: str) -> str:
    if not is_id(id):
        raise typer.BadParameter("Give an id such as acme.")
    return tidy(id)


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CustomerId = Annotated[str, typer.Option("--customer", metavar="ID", help="The customer's id.")]
New = Annotated[bool, typer.Option("--new", help="Create a customer whose id is near a known one.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]

# These narrow the tickets of `recall` and `search`.
Kind: TypeAlias = Annotated[
    TicketKind | None, typer.Option(case_sensitive=False, help="Only tickets of this kind.")
]
Outcome: TypeAlias = Annotated[
    TicketOutcome | None, typer.Option(case_sensitive=False, help="Only tickets that stand so.")
]
Since: TypeAlias = Annotated[datetime | None, date_option("Only tickets opened since.")]
Until: TypeAlias = Annotated[datetime | None, as_of_option("Only tickets opened by then.")]

# These say how `import` and `replay` read a file.
Customer = Annotated[
    str | None,
    typer.Option(parser=_customer, metavar="ID", help="The customer, where the file names none."),
]
Timezone = Annotated[
    tzinfo | None,
    typer.Option(
        parser=_zone, metavar="TZ", help="For dates with no zone, such as Europe/Berlin (UTC)."
    ),
]
DateOrder = Annotated[
    Order | None, typer.Option(metavar="ORDER", help="How to read 01/02/2024: dmy, mdy or ymd.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=COLUMN", help="Name a column. May be repeated."),
]
PublicComments = Annotated[
    bool, typer.Option("--public-comments", help="Customers saw the comments that do not say so.")
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=_known_encoding,
        help="Such as cp1250, for text that is not UTF-8, UTF-16 or Windows-1252.",
    ),
]


def import_options(
    customer: Customer,
    timezone: Timezone,
    date_order: DateOrder,
    columns: Columns,
    public_comments: PublicComments,
    encoding: Encoding,
) -> "ImportOptions":
    from bot.importing.tickets.columns import parse_map
    from bot.importing.tickets.reading import ImportOptions

    try:
        mapped = parse_map(columns or [])
    except InvalidInputError as error:
        raise typer.BadParameter(str(error), param_hint="--map") from None
    return ImportOptions(
        customer=customer,
        zone=timezone,
        date_order=date_order,
        encoding=encoding,
        columns=mapped,
        public_comments=public_comments,
    )
