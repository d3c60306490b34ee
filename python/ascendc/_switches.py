"""The one rule by which an environment variable counts as on or off."""


def is_on(text: str) -> bool:
    return text.strip().lower() not in ("", "0", "false", "no", "off")
