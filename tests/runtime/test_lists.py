import json

import pytest

from compliance_operator.runtime.lists import lazy_page

ITEMS = [{"metadata": {"name": "a"}, "spec": {"items": [{"key": '"items":[{]}é'}]}}, {"metadata": {"name": "b"}}]
PAGE = {"kind": "PodList", "apiVersion": "v1", "metadata": {"continue": '"items":[{'}, "items": ITEMS}


def as_served(page, **layout):
    return json.dumps(page, **{"separators": (",", ":"), "ensure_ascii": False, **layout}).encode() + b"\n"


@pytest.mark.parametrize("layout", [{}, {"sort_keys": True}, {"indent": 2, "separators": None}])
@pytest.mark.parametrize("items", [ITEMS, ITEMS[:1], []])
def test_a_page_is_the_same_however_it_is_laid_out(layout, items):
    page = lazy_page(as_served(PAGE | {"items": items}, **layout))
    assert page | {"items": list(page["items"])} == PAGE | {"items": items}


def test_an_item_is_decoded_only_when_it_is_used():
    items = lazy_page(as_served(PAGE).replace(b'"b"', b"b"))["items"]
    assert next(items) == ITEMS[0]
    with pytest.raises(json.JSONDecodeError):
        next(items)


def test_a_page_that_is_cut_anywhere_never_passes_for_a_shorter_one():
    body = as_served(PAGE).rstrip()
    for length in range(len(body)):
        with pytest.raises((json.JSONDecodeError, UnicodeDecodeError)):
            list(lazy_page(body[:length])["items"])
