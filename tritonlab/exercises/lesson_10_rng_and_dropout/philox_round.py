from tritonlab.exercises.model import Case, Exercise

WORD = 2**32

#: The counter and key that go into each round of `tl.rand(42, 1)`.
_ROUNDS = (
    ((0x00000001, 0x00000000, 0x00000000, 0x00000000), (0x0000002A, 0x00000000)),
    ((0x0000002A, 0x00000000, 0x00000000, 0xD2511F53), (0x9E3779E3, 0xBB67AE85)),
    ((0x9E3779E3, 0x00000000, 0x6936B1F4, 0x814F239E), (0x3C6EF39C, 0x76CF5D0A)),
    ((0x68EF05C5, 0x1A31DDEC, 0x767BDA71, 0xCA920199), (0xDAA66D55, 0x32370B8F)),
    ((0x9FBD3F7E, 0xCA257967, 0xAE905925, 0x6486B9DF), (0x78DDE70E, 0xED9EBA14)),
    ((0x3ECD2AB3, 0x79FDAC93, 0x0A23DF49, 0x27E9D7DA), (0x171560C7, 0xA9066899)),
    ((0x66CDCDDE, 0x783A16CF, 0xBD778CE3, 0x8D538509), (0xB54CDA80, 0x646E171E)),
    ((0x5558D87A, 0xF753E825, 0xBD48F485, 0x7FE5A0FA), (0x53845439, 0x1FD5C5A3)),
    ((0x3CDF1B4A, 0xED8E5A33, 0x262D887B, 0x009EF58E), (0xF1BBCDF2, 0xDB3D7428)),
    ((0x029F8CB9, 0xC88F20CD, 0xE9A1CFCB, 0x170DCEFE), (0x8FF347AB, 0x96A522AD)),
)

philox_round = Exercise(
    id="philox_round",
    parameters=("counter", "key"),
    title="One round of Philox",
    is_kernel=False,
    exact=True,
    cases=(
        Case("small words", (2, 0, 0, 0), (42, 0)),
        Case("small words", (2, 3, 5, 7), (11, 13)),
        Case("the key", (0, 0, 0, 0), (123, 456)),
        Case("the key", (9, 8, 7, 6), (2**31, 2**31 + 1)),
        Case("the largest words", (WORD - 1,) * 4, (WORD - 1, 5)),
        Case("the largest words", (WORD - 1, 1, 2**31, 2), (3, WORD - 1)),
        *(Case("the ten rounds of `tl.rand`", counter, key) for counter, key in _ROUNDS),
    ),
    hints=(
        "Unpack the six words, then form the two products. Python's integers keep all 64 bits of them.",
        "`product >> 32` is the high half and `product & 0xFFFFFFFF` the low. Exclusive or is `^`.",
        "The products cross over: that of `c2` gives the first two words, and that of `c0` the last two.",
    ),
)
