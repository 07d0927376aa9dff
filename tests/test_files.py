import pytest

from tritonlab.files import decode

# A statistical guess goes wrong on the short, rare names.
WESTERN = ["José", "Määttä", "Björk", "É", "O’Brien", "Ü", "Þórður"]
OTHER = ["王\tŞahin", "さくら", "김민준", "Тестов", "Nguyễn", "𠮷田"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_a_name_is_read_as_it_was_written_in_a_short_file_or_a_long_one(encoding):
    plain = "".join(f"{number},Ann\n" for number in range(30_000))
    for name in WESTERN + OTHER * (encoding in UNICODE):
        for text in (f"id,name\n1,{name}", f"id,name\n1,{name}\n", f"id,name\n{plain}1,{name}\n"):
            assert decode(text.encode(encoding)) == text


def test_a_comment_in_another_code_page_leaves_the_code_whole():
    assert decode("x = 1  # 明日、また\n".encode("shift_jis")).startswith("x = 1  # ")


@pytest.mark.parametrize("claim", ["<meta charset=windows-1252>", "# coding: cp1252"])
def test_a_notebook_is_not_read_by_what_one_of_its_cells_claims(claim):
    text = f'{{"cells": [{{"source": "{claim} José"}}]}}'
    assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_control_codes_do_not_hide_the_encoding(encoding):
    text = "id,name\n1,\x1b[32mJosé\x1b[0m\n\x1a"
    assert decode(text.encode(encoding)) == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("code_page", ["cp437", "mac_roman"])
def test_another_code_page_is_used_only_for_what_is_not_unicode(code_page):
    for encoding in (code_page, "utf-8"):
        assert decode("Test Béta".encode(encoding), code_page) == "Test Béta"
