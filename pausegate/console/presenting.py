"""How values are put before a person. A number is never rounded, and no character is left invisible."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import islice
from unicodedata import category

from markupsafe import Markup

from pausegate.approvals.payloads import INPUT
from pausegate.interpreter.expressions import as_text
from pausegate.interpreter.values import Json, JsonObject, indented, is_number, timestamp

_MONEY = re.compile(r"\b(amount|total|subtotal|price|cost|fee|balance|budget|salary|credit limit|net|gross)$")
_NOT_MONEY = re.compile(r"\b(cents|minor|count|quantity|percent|rate)\b")
_WITHOUT_DECIMALS = ("JPY", "KRW", "CLP", "ISK", "VND")
_PLAIN_WORDS = {"fee", "net", "tax", "vat", "due", "sum", "new", "old", "max", "min", "per"}
_CAPITALS = {"id", "url", "iban", "bic", "vat", "erp", "sku", "po", "http"}
WIDEST_TABLE = 8
ITEMS_SHOWN, CHARACTERS_SHOWN = 20, 2000


def visible(text: str) -> str:
    """Control and format characters could make an account number read as another."""
    if text.isprintable():
        return text
    return "".join(
        f"[U+{ord(each):04X}]"
        if category(each) in ("Cc", "Cf", "Zl", "Zp") and each not in "\n\r\t"
        else each
        for each in text
    )


def label(key: str) -> str:
    if key.startswith(INPUT):
        return f"{label(key.removeprefix(INPUT))} (as entered)"
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", key).replace("_", " ").lower().split()
    text = " ".join(word.upper() if word in _CAPITALS else word for word in words).replace(".", " / ")
    return visible(text[:1].upper() + text[1:] or f'"{key}"')


def labels(keys: Iterable[str]) -> dict[str, str]:
    """Keys that would read the same are shown as they are written."""
    named = {key: label(key) for key in keys}
    counts = Counter(named.values())
    return {key: name if counts[name] == 1 else visible(key) for key, name in named.items()}


def currency_of(values: JsonObject, outer: str = "") -> str:
    """Only where there is one, since nothing says which amount is in which of several."""
    codes = {
        str(code) if label(key) in ("Currency", "Currency code") else ""
        for key, code in values.items()
        if "currency" in key.lower()
    }
    if not codes:
        return outer
    return codes.pop().upper() if len(codes) == 1 and re.fullmatch("[A-Za-z]{3}", min(codes)) else ""


def is_money(key: str, value: Json) -> bool:
    words = label(key.removeprefix(INPUT)).lower()
    return is_number(value) and bool(_MONEY.search(words)) and not _NOT_MONEY.search(words)


def scalar(value: Json, key: str = "", currency: str = "") -> str:
    if value is None or value in ("", [], {}):
        return Markup('<span class="quiet">None</span>')
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if is_money(key, value):
        # A word of three letters before it may name another currency.
        currency = "" if set(re.findall(r"\b[a-z]{3}\b", label(key).lower())) - _PLAIN_WORDS else currency
        places = max(-int(Decimal(value).as_tuple().exponent), 0 if currency in _WITHOUT_DECIMALS else 2)
        return f"{Decimal(value):,.{places}f}\u00a0{currency}".strip()
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            return Markup('<span title="{}">{}</span>').format(
                value, f"{date.fromisoformat(value):%d %b %Y}".lstrip("0")
            )
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)", value):
            return moment(value)
    return visible(value if isinstance(value, str) else as_text(value))


def headline(values: JsonObject) -> str:
    """The amount that a list shows for a request, if it has just one."""
    amounts = [key for key in values if is_money(key, values[key])]
    amounts = [key for key in amounts if label(key) == "Total"] or amounts
    return (
        f"{label(amounts[0])} {scalar(values[amounts[0]], amounts[0], currency_of(values))}"
        if len(amounts) == 1
        else ""
    )


def columns_of(value: Json) -> list[str]:
    """Of a list that reads best as a table. Else none."""
    is_flat = isinstance(value, list) and all(
        isinstance(item, dict) and not any(isinstance(cell, dict | list) for cell in item.values())
        for item in value
    )
    names = list(dict.fromkeys(key for item in value for key in item)) if is_flat else []
    return names if len(names) <= WIDEST_TABLE else []


def moment(when: datetime | str, style: str = "") -> Markup:
    """The page's script puts it into the reader's zone, or with the style `ago` says how long ago it was."""
    instant = (datetime.fromisoformat(when) if isinstance(when, str) else when).astimezone(UTC)
    return Markup('<time datetime="{}" class="{}">{}</time>').format(
        timestamp(instant), style, f"{instant:%d %b %Y, %H:%M} UTC".lstrip("0")
    )


def exactly(value: Json) -> str:
    return visible(indented(value))


def pairs(keys: Iterable[str], as_written: bool = False) -> list[tuple[str, str]]:
    return [(key, key if as_written else label(key)) for key in keys]


def abridged(value: Json) -> Json:
    """For a run's variables, which can be far larger than a page should be. Never for what is decided."""
    if isinstance(value, dict):
        shown = {key: abridged(item) for key, item in islice(value.items(), 10 * ITEMS_SHOWN)}
        return shown | ({"…": f"and {len(value) - len(shown):,} more"} if len(value) > len(shown) else {})
    if isinstance(value, list) and len(value) > ITEMS_SHOWN:
        return {f"first {ITEMS_SHOWN} of {len(value):,}": abridged(value[:ITEMS_SHOWN])}
    if isinstance(value, str) and len(value) > CHARACTERS_SHOWN:
        return f"{value[:CHARACTERS_SHOWN]}… ({len(value):,} characters)"
    return list(map(abridged, value)) if isinstance(value, list) else value


FILTERS = (
    pairs,
    abridged,
    visible,
    label,
    labels,
    currency_of,
    scalar,
    headline,
    columns_of,
    moment,
    exactly,
)
