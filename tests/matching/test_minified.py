"""A minified line costs about as much memory as its text."""

import tracemalloc

from forgeonce.matching.fingerprint import code_hash

LINE = "a=f(b,'c');" * 100_000


def test_a_minified_line_is_not_split_into_tokens():
    tracemalloc.start()
    try:
        code_hash(LINE)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < len(LINE) / 10 and peak < 3 * len(LINE)


def test_its_hash_overlooks_style_and_sees_any_other_change():
    assert code_hash(LINE) == code_hash("  " + LINE.replace("'", '"')) != code_hash(f"{LINE}x")
