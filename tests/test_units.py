import pytest

from tritonlab.units import count, percent, plain, size_text, time_text


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        (time_text, [0.0005, 0.017, 0.9997, 45.2, 2000], ["0.5 µs", "17 µs", "1 ms", "45.2 ms", "2 s"]),
        (
            size_text,
            [1, 4, 40_960, 999_999, 83_894_272],
            ["1 byte", "4 bytes", "41.0 kB", "1.00 MB", "83.9 MB"],
        ),
        (plain, [0, 0.000012345, 2.5, 99.6, 3021.4], ["0", "0.0000123", "2.5", "100", "3,021"]),
        (percent, [0.0334, 0.1, 1.114], ["3.3%", "10%", "111%"]),
    ],
)
def test_each_unit_suits_its_value(text, values, expected):
    assert list(map(text, values)) == expected


def test_only_one_is_singular():
    assert [count(number, "lane") for number in (0, 1, 1024)] == ["0 lanes", "1 lane", "1,024 lanes"]
    assert [count(number, "launch", "launches") for number in (1, 2)] == ["1 launch", "2 launches"]
