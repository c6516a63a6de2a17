"""How coding clients ask a server for code, unless they are told otherwise."""

from provenance.schemes.presets import COLD

# By way of asking. None is the server's own temperature.
_TEMPERATURES: dict[str, dict[str, float | None]] = {
    "chat": {"Aider": 0},
    "tool call": {
        "Roo Code": 0,
        "Copilot": 0,
        "Cline": None,
        "opencode": None,
        "Qwen Code": None,
        "Zed": 1,
    },
    "completion": {"Continue": 0.01, "Tabby": 0.1},
}


def clients(way: str, only_cold: bool = False) -> str:
    *others, last = (
        name
        for name, temperature in _TEMPERATURES[way].items()
        if not only_cold or (temperature is not None and temperature <= COLD)
    )
    return f"{', '.join(others)} and {last}" if others else last
